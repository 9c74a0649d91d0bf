"""Every warning code, with what it means and what to do.

Codes are stable. A run lists its warnings in summary.json, those about the decision first; the terminal and
the report merge those of one code. `predict` prints them to standard error, and in Python raises them as
`CostfitWarning`.
"""

from typing import NamedTuple


class Code(NamedTuple):
    meaning: str
    remedy: str
    headline: str = ""
    """For the first part of the report, in a manager's words."""
    plainly: str = ""
    """What stands under the headline, in place of the warning's own message."""


DECISION = {
    "leak": Code(
        "One column alone, a predictor or a cost, has an AUC of 0.98, or one cut on it or its levels "
        "explain 70% of the outcome's variance. For a quantity: 98% of the variance, in values or in "
        "ranks",
        "`--drop` it, unless it is known beforehand",
        "A column may give the answer away",
        "It predicts almost perfectly. If it is only filled in afterwards, every figure here is too good.",
    ),
    "follow_up_time": Code(
        "A column tells the length of follow-up. It was left out, unless only its name is like a time",
        "`--duration` and `--horizon`; `--numeric` keeps it",
        "A column may be the length of follow-up",
    ),
    "reversed_score": Code(
        "Higher scores go with fewer events, so the saved model turns the score round",
        "If it is not meant to, check `--positive`",
        "The score runs backwards",
        "Its higher values go with fewer events.",
    ),
    "action_harms": Code(
        "The trial's acted arm did clearly worse, so the saved model flags nobody",
        "Stop the action",
        "Acting does harm",
        "The cases that got the action did clearly worse, so nobody is flagged.",
    ),
    "trial_imbalance": Code(
        "The arms of `--trial` differ by more than chance before the action, in risk or in a column",
        "If chance did not decide, use `--acted`",
        "Chance may not have decided who got the action",
        "The two arms differed beforehand, so the trial may not show what acting does.",
    ),
    "high_risks_acted": Code(
        "Nearly all the highest risks were acted on, and no `--prevents` below 1 is known",
        "Give `--prevents`, or run a trial",
        "The data cannot speak for the highest risks",
    ),
    "nothing_learned": Code(
        "The model does no better than a constant",
        "Do not use it",
        "Nothing was learned",
        "On new cases it did no better than treating all alike.",
    ),
    "cannot_validate": Code(
        "The held-out rows are of one class or one group",
        "Validate on more rows",
        "It could not be checked",
        "Too few cases were left to check it on.",
    ),
    "not_validated": Code(
        "There are too few cases to hold any out",
        "More rows",
        "It could not be checked",
        "Too few cases were left to check it on.",
    ),
    "action_never_pays": Code(
        "Acting costs more than it saves even where the event is certain, or a trial's estimate is 0 or less",
        "Check the three costs",
        "Acting never pays at these costs",
    ),
    "copies_across_folds": Code(
        "Held-out rows have copies in training",
        "Remove them, or give them one `--group`",
        "It was checked on rows that it had seen",
        "The table holds copies of rows, so the figures are too good.",
    ),
    "miscalibrated": Code(
        "Held-out risks, a quantile's coverage, or the totals of a count or an amount are clearly off. "
        "For risks: a likelihood-ratio test gives p < 0.01, and the mean gap exceeds a tenth of r(1 − r),"
        " r being the rate of events. For a quantile: the coverage's interval misses by a tenth of the "
        "smaller tail",
        "Recalibrate risks with `audit`; otherwise refit",
        "Its predictions are too high or too low",
        "What happened differs clearly from what was predicted. Have that corrected before acting.",
    ),
    "ranges_too_narrow": Code(
        "Held-out values fall outside their ranges clearly too often, or the rows are too few for that "
        "`--interval`",
        "Refit on more rows, like those you will predict",
        "The ranges are too narrow",
        "More real values will fall outside them than was asked for.",
    ),
    "weights_not_counts": Code(
        "`--weight` does not look like a count of copies",
        "`--sampling-weight`",
        "The figures may claim too many cases",
        "The weights were taken for counts of cases, and do not look like counts.",
    ),
    "separation": Code(
        "A column splits the outcomes perfectly, or a level always has the outcome",
        "`--drop` it, unless it is known beforehand",
        "Some cases always have the outcome",
        "If that is settled beforehand, they make the model look better than it is, and should be taken out.",
    ),
    "outcome_never_occurs": Code(
        "A level has no events, as luck would have it in under 2% of tables with this many levels",
        "The `--exclude` that it gives, if the event is impossible there",
        "Some cases never have the outcome",
        "If they cannot have it, they make the model look better than it is, and should be taken out.",
    ),
    "exclusion_unmatched": Code(
        "A rule of `--exclude`, or one of its values, matches no training row. The rule is kept",
        "Check its spelling",
        "A rule to leave cases out may be misspelled",
    ),
    "short_follow_up": Code(
        "Few cases were followed to the horizon, overall or in a range of risks",
        "A shorter `--horizon`",
        "Few cases were followed for that long",
    ),
    "not_proportional": Code(
        "A column's hazard ratio clearly changes over time, so later events were not fitted where earlier"
        " ones suffice",
        "Fit again for another horizon",
        "An effect changes over time",
        "The model takes each effect to be steady, so its risks may be off for some cases.",
    ),
    "two_valued_target": Code(
        "A target was read as a quantity, though it has two values, or is a count that is 0 or 1 in "
        "nearly every row",
        "`--positive`",
        "The target may be a yes or no",
    ),
    "few_values": Code(
        "A target of a few whole numbers was read as a quantity",
        "`--classes`, if they number classes",
        "The target may be a set of classes",
        "It holds only a few whole numbers, and was forecast as an amount.",
    ),
    "rare_class": Code(
        "A class has fewer cases than there are folds",
        "Merge it with another, or more rows",
        "A class is too rare to learn",
    ),
    "capacity_unused": Code(
        "Acting pays for under half of the `--capacity`, or for fewer rows than `--top`",
        "Check the costs",
        "Most of the staff's time would go unused",
    ),
    "tie_at_cutoff": Code(
        "Cases tie for the last places and do not all fit, so over 5% of the places stay empty",
        "`predict --top N` fills them",
        "It cannot tell many cases apart",
        "Many tie for the last places on the list, so those places stay empty.",
    ),
    "placeholder_value": Code(
        "A value such as -999 or 9999-12-31 was read as a blank",
        "`--numeric`, if it is real",
        "A value was taken for a blank",
    ),
    "extreme_value": Code(
        "A value dwarfs all others. In a predictor it was read as a blank; in a target, a cost or an "
        "array it was used",
        "Correct the cell, or `--numeric`",
        "A value looks like a slip",
    ),
    "missing_target": Code(
        "Rows with no target were left out",
        "Fill them in, if a blank means no event",
        "Some rows were left out",
    ),
    "blank_label": Code(
        "A target's blanks were read as no event, or its `NA` as a label",
        "Remove or empty the rows whose outcome is unknown",
        "Blank outcomes were given a meaning",
    ),
    "missing_score": Code(
        "Rows with no score were left out of the audit", "Fill them in", "Some rows were left out"
    ),
    "count_or_amount": Code(
        "A count or a skewed amount was fitted with the default, squared loss",
        "`--loss poisson`, `gamma` or `tweedie`; `--loss squared` keeps the fit",
        "Another method may suit this target better",
        "It looks like a count or an amount with a few very large values, and was not forecast as one.",
    ),
    "trend_levels_off": Code(
        "The target moves with the `--time` column, and this kind of model cannot extend a trend",
        "Refit often, or `--model linear` or `splines`",
        "It cannot follow the trend into the future",
    ),
    "underfit": Code(
        "Curves or interactions cut a linear model's held-out error by 3% or more, with p < 0.025",
        "`--model splines` for curves; `--model trees` or `blend` for interactions",
        "A more flexible model would do better",
    ),
    "groups_span_time": Code(
        "With `--time`, the latest rows mostly belong to groups seen earlier",
        "Validate without `--time` to judge new groups",
        "It was checked on groups that it had seen",
        "It may do worse for new ones.",
    ),
    "few_groups": Code(
        "The intervals rest on under 20 held-out groups",
        "Treat them as rough",
        "It was checked on few groups",
        "The ranges in brackets may be too narrow.",
    ),
    "few_events": Code(
        "Too few events for the folds, or for the model's size by Riley's three criteria at an R² of 15% "
        "of its maximum. Groups count by Kish's design effect. `sample_size` has the figures",
        "More rows, or fewer columns",
        "There are few cases to learn from",
        "Another sample could give a rather different model.",
    ),
    "few_rows": Code(
        "Too few rows of a quantity for the model's size, or for the folds",
        "More rows, or fewer columns",
        "There are few cases to learn from",
        "Another sample could give a rather different model.",
    ),
}
"""The gravest come first. A summary repeats them in `worries`, and they lead the report. With 200 events or
more (of a quantity, cases), `few_events` and `few_rows` are left to its second part."""

METHOD = {
    "prevents_measured": Code(
        "The trial's estimate replaced `--prevents`, or miss and false-alarm costs were taken as event "
        "and action costs",
        "Give `--event-cost` and `--action-cost`",
    ),
    "not_converged": Code(
        "An optimiser stopped short of the optimum", "More `--steps`, or a larger `--penalty`"
    ),
    "repeated_rows": Code(
        "Rows are copies of others, and were kept in one fold",
        "Remove them, or `--group` if they are separate cases",
    ),
    "repeated_ids": Code("Ids of people repeat, and were made the group", "`--group` another column"),
    "twin_columns": Code(
        "Two columns differ only in units, rounding, direction or the names of their levels", "`--drop` one"
    ),
    "reversed_baseline": Code(
        "The baseline falls as risk rises, and was turned round", "Check `--positive`, if that is a surprise"
    ),
    "missing_baseline": Code("Rows with no `--baseline` score were given its median", "Fill them in"),
    "not_a_risk": Code(
        "The score goes outside 0…1, so only its ranking is judged as given", "Use the saved recalibration"
    ),
    "certain_risks": Code("Some risks are exactly 0 or 1", "Give them unrounded"),
    "turned_matrix": Code(
        "The cost matrix's rows were read as the actions",
        'If they are the true classes, write "true" in its corner',
    ),
    "trees_not_tried": Code("`--model auto` or `blend` could not load LightGBM", "Install the `trees` extra"),
    "unused_setting": Code(
        "A flag has no effect on the chosen kind of model, or `--bands` finds no cut with enough cases on"
        " both sides",
        "Leave it out",
    ),
}
"""These come next, in the report's second part."""

READING = {
    "skipped_rows": Code(
        "Rows were taken for a title, units, a survey's questions or options, totals, a footnote or a "
        "repeated header",
        "If they are data, `--all-rows` or `--header`",
    ),
    "short_rows": Code("Rows have too few cells", "Check that the file is whole"),
    "separator_chosen": Code("Two separators fit equally well", "`--separator`"),
    "row_labels": Code(
        "The header is one cell short, so first cells were taken for row labels", "Complete the header"
    ),
    "skipped_files": Code(
        "A folder holds files that were not read", "Write them as Parquet, under a plain name"
    ),
    "sheet_chosen": Code("More than one sheet could be meant", "`--sheet`"),
    "stray_words": Code("Words among numbers or dates count as missing", "Correct them, or `--categorical`"),
    "mixed_column": Code(
        "Numbers mixed with codes or bands were read as a category", "`--numeric`, if it is a quantity"
    ),
    "thousands_assumed": Code("The mark in `1,234` or `1.234` was taken to set off thousands", "`--decimal`"),
    "percent_signs": Code(
        "Only some values have a percent sign, or training had it otherwise", "Write all values one way"
    ),
    "ambiguous_dates": Code(
        "Day and month cannot be told apart, so the column was left out", "`--date-order`"
    ),
    "identifier": Code("A column names rows or people, and was left out", "`--categorical`, to use it"),
    "possible_identifier": Code(
        "Whole numbers that differ in every row were used to predict", "`--drop`, or `--numeric`"
    ),
    "read_as_codes": Code("Numbers that look like codes were read as categories", "`--numeric`"),
    "possible_codes": Code(
        "A column is named like a code but spread like amounts, and was read so",
        "`--categorical`, or `--numeric`",
    ),
    "missing_catalog": Code(
        "A SAS column has a format that no catalog beside the file defines, so its codes have no labels. "
        "A fit takes up to 20 whole codes for a category",
        "Put the .sas7bcat beside it, or `--numeric` or `--categorical`",
    ),
    "date_parts": Code("A date also gives its weekday, season or hour", "`--drop` a part, to do without it"),
    "no_trend": Code(
        "A date showed no clear trend, so the model has none", "`--numeric` on that column fits one"
    ),
    "century_assumed": Code("Years of two digits were given a century", "Write four digits"),
    "free_text": Code("A column of sentences was left out", "`--categorical`, to use it"),
    "unnamed_column": Code("A column has no heading, and was left out", "Name it"),
    "constant_column": Code("A column is the same in every row that counts", "`--drop`"),
    "similar_levels": Code(
        "Spellings of a level were merged; or a target's label nearly spells the event",
        "`--categorical` keeps them apart",
    ),
    "pooled_level": Code(
        "Levels of one or two people, or unknown ones, were read as `(other)`",
        "If a row stands for many people, `--weight`; at prediction, check the spelling",
    ),
    "merged_labels": Code(
        "Spellings of a target's label were merged", "Rename them, if they differ in meaning"
    ),
    "unlisted_label": Code(
        "New rows hold rare labels, or labels that an older model does not list; they were read as no event",
        "Spell any event as training did",
    ),
    "missing_group": Code("Rows with no group each count as a group of their own", "Fill them in"),
    "missing_time": Code("Rows with no `--time` were left out", "Fill them in"),
    "unused_labels": Code("`--labels` names a column that the table lacks", "Check its spelling"),
    "missing_column": Code(
        "The `--test` table lacks the group or weight column, or a new table the `--time` column, whose "
        "parts the model uses and whose trend it does not",
        "Add it",
    ),
}
"""The report has these under "Data and methods"."""

USE = {
    "unseen_level": Code(
        "A level that training never saw has no effect, in a column with no `(other)`",
        "Check its spelling, or fit again",
    ),
    "unseen_missing": Code(
        "A blank where training had none: a number gets the median, and a level has no effect", "Fill it in"
    ),
    "interval_left_out": Code(
        "A risk has no `low` and `high`: the fit has no standard errors, `predict` was given another "
        "`--horizon`, or `update` changed the model",
        "Fit again, as the message says",
    ),
    "unusable_score": Code("A missing or impossible score gets no risk and no flag", "Correct it"),
    "out_of_range": Code(
        "At least 5% of a column's values lie beyond training's by a quarter of its range; or an exposure"
        " or a cost is far from its usual size",
        "Check the unit",
    ),
    "no_profile": Code(
        "A format 1 model has no profile of training, so less was compared", "`costfit update`, or fit again"
    ),
    "one_outcome": Code(
        "An event, a class or any amount above 0 never occurs in the new rows, though many are expected",
        "Check that the outcomes are in",
    ),
    "inputs_drifted": Code(
        "An update was made on rows whose columns have moved (a blank or far-out column is refused)",
        "Rule out a fault in the data",
    ),
    "wild_values": Code(
        "`check` or `update` left out a few rows whose value in a named column would have decided every "
        "figure",
        "Look for a typing error or a code",
    ),
    "update_falls_short": Code(
        "The updated predictions vary under 60% as much as before, or still cost clearly more than validated",
        "Fit again",
    ),
    "flagged_fall_short": Code(
        "`check` found that events drop at the cut-off, as they do where the flagged are acted on",
        "Give `--acted` or `--trial`; if nobody was acted on, fit again",
    ),
    "prevents_differs": Code(
        "The acted cases contradict the saved `--prevents`, and the others are as predicted",
        "Measure it with `predict --hold-back` and `update --trial`",
    ),
    "held_back": Code(
        "`predict --hold-back`: how many rows were held back, and how many cases it takes to tell "
        "`--prevents` from none",
        "Record `trial`, and give it to `check --trial`",
    ),
    "shared_draw": Code(
        "`predict --hold-back`: rows with equal kept values share an arm",
        "Keep a column that names each case, or fit with `--group`",
    ),
}
"""These arise in predicting, checking, updating and acting on a model."""
