"""What a check or an update found, in words for the terminal and the page alike."""

from functools import partial
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from costfit.assess.estimates import Estimate
from costfit.assess.verdicts import above, below
from costfit.report.after_fit.summary import CheckSummary, ColumnDrift, Compared, Programme, UpdateSummary
from costfit.report.names import in_unit, whole
from costfit.report.recommendation import Answer
from costfit.support.links import LINKS
from costfit.support.wording import UNKNOWN, clipped, count, listed, number, share, short, span, with_span

COLUMNS_NAMED = FIGURES_NAMED = 3
FAULTS = ("blank", "out_of_range", "new_levels")
_FITNESS = {
    "fine": ("Yes", "good"),
    "drifted": ("With care", "doubtful"),
    "degraded": ("No", "bad"),
    "unknown": ("Cannot tell", "doubtful"),
}
_UPDATES = {"none": "Nothing", "intercept": "A new intercept", "recalibration": "A recalibration"}

_FIND_OUT = (
    "To find out, let predict --hold-back 10% leave some of the flagged alone, then check with --trial."
)
_AS_ACTIONS = "An event is priced as a miss, and acting as a false alarm."

_RENEWED = {
    "cutoff": "The cut-off was set so that these rows fill the capacity.",
    "ranges": "The widths of the ranges were fitted to these rows.",
    "profile": "Later checks compare with these rows.",
}


def words_for(summary: dict[str, Any]) -> "CheckWords | UpdateWords":
    typed = msgspec.convert(summary, CheckSummary | UpdateSummary)
    return CheckWords(typed) if isinstance(typed, CheckSummary) else UpdateWords(typed)


class CheckWords(Struct, frozen=True):
    s: CheckSummary
    template = "check.html"

    def closing_lines(self) -> list[str]:
        first, *about_acting = self.answers()
        shown = about_acting if self.s.action or self._falls_short else []
        lines = [
            *(line for answer in [first, *self.next_steps()] for line in answer.lines),
            *(f"{each.question} {each.short}. {' '.join(each.lines)}" for each in shown),
        ]
        return [f"Status: {self.s.status}.", *lines, *self.outlook_lines(), *self.s.exclusion_lines()]

    def answers(self) -> list[Answer]:
        answer, tone = _FITNESS[self.s.status]
        if self.s.status == "fine" and not self.s.compared:
            answer = "No sign otherwise"
        elif self.s.status == "fine" and any(each.code == "high_risks_acted" for each in self.s.warnings):
            answer, tone = "For low risks", "doubtful"
        first = Answer("Is the model still right?", answer, self._fitness(), tone=tone)
        if not self.s.can_act:
            return [first]
        return [first, *(_if_fair(each, self.s) for each in (_works(self.s.action), self._saved()))]

    def next_steps(self) -> list[Answer]:
        return [
            Answer("What has changed?", *self._changes()),
            Answer("What should be done?", *self._advice()),
        ]

    def answer_rows(self) -> list[list[Answer]]:
        rows = [self.answers(), self.next_steps()]
        return rows if self.s.can_act else [rows[0] + rows[1]]

    @property
    def _falls_short(self) -> bool:
        return any(each.code == "flagged_fall_short" for each in self.s.warnings)

    def _saved(self) -> Answer:
        question, action = "What did the programme save?", self.s.action
        if action is None or (events := action.events_prevented) is None or (saved := action.saved) is None:
            return Answer(question, "Cannot tell", ["That depends on how well acting works."])
        lines = [f"It prevented about {with_span(events, _whole)} events."]
        if not self.s.costs_stated:
            return Answer(question, "Needs costs", [*lines, "Fit with --event-cost and --action-cost."])
        money = partial(in_unit, self.s.cost_unit, style=_whole)
        lines.append(f"After the cost of acting, it saved {with_span(saved, money)}.")
        if action.assumed is None:
            lines.append(_AS_ACTIONS)
        if above(saved, 0):
            return Answer(question, money(saved["value"]), lines, tone="good")
        if below(saved, 0):
            return Answer(question, f"It lost {money(-(saved['value'] or 0))}", lines, tone="bad")
        return Answer(question, "Not yet clear", lines, tone="doubtful")

    def column(self, name: str) -> str:
        return whole(self.s.labels.column(name))

    def change(self, drift: ColumnDrift) -> str:
        """What happened to a column, after its name."""
        before, now = share(drift.before), share(drift.now)
        if drift.cause == "blank":
            return f"is blank in {now} of rows, against {before}"
        if drift.cause == "new_levels":
            return f"has a rare or new level in {now} of rows, against {before}"
        if drift.cause == "level":
            level = whole(self.s.labels.value(drift.column, drift.level or ""))
            return f"is {level} in {now} of rows, against {before}"
        if drift.column in self.s.dates and drift.cause != "spread":
            before, now = (str(np.datetime64(int(each), "D")) for each in (drift.before, drift.now))
        else:
            before, now = number(drift.before), number(drift.now)
        if drift.cause == "spread":
            return f"has a standard deviation of {now}, against {before}"
        remark = "" if drift.cause == "mean" else ", far outside training's range"
        return f"averages {now}, against {before}{remark}"

    def not_compared(self) -> str:
        names = listed([self.column(name) for name in self.s.not_compared])
        return f"Time is not compared, since it depends on when the rows were drawn: {names}."

    def outlook(self) -> list[tuple[str, str, str]]:
        """What the model expects of these rows: a name, the figure now, and the earlier one."""
        is_risk = LINKS[self.s.link].gives_shares
        styles: dict[str, tuple[str, Any]] = {
            "prediction": ("Mean risk", share) if is_risk else ("Mean prediction", number),
            "flagged": ("Flagged", share),
            "cost": (f"Expected {self.s.cost_name[0].lower()}{self.s.cost_name[1:]}", number),
        }
        return [
            (styles[name][0], styles[name][1](each.now), styles[name][1](each.before))
            for name, each in self.s.expected.items()
        ]

    def outlook_lines(self) -> list[str]:
        return [
            f"{name}: {now}." if before == UNKNOWN else f"{name}: {now}, against {before}."
            for name, now, before in self.outlook()
        ]

    def _fitness(self) -> list[str]:
        lines = [each.message for each in self.s.warnings if each.code == "one_outcome"]
        lines += [_worse(each) for each in self.s.compared if each.worse]
        late = [each.label for each in self.s.periods if each.worse_of_late and each.metric != "prediction"]
        if late and not lines:
            lines.append(f"The latest period is clearly worse than it should be in: {listed(late)}.")
        if lines := [*lines[:FIGURES_NAMED], *self._overfull()]:
            return lines
        if self._falls_short:
            return ["The flagged had fewer events than predicted, as they would if they were acted on."]
        if self.s.compared:
            lines = [
                f"On {self.s.validation['rows']:,} rows with outcomes, no figure is clearly worse than it "
                "should be."
            ]
            if (action := self.s.action) and action.acted:
                lines.append(
                    f"That allows for the {count(action.acted)} cases that were acted on."
                    if any(each.metric == "cost" for each in self.s.compared)
                    else "Those are the cases that were not acted on."
                )
            if any(each.metric == "cost" and each.validated is None for each in self.s.compared):
                lines.append("No cost was validated, so the model was set beside a constant.")
            return lines
        return ["No outcomes could be judged, so only the inputs and the predictions were checked."]

    def _overfull(self) -> list[str]:
        if self.s.exceeded_capacity is None:
            return []
        flagged, room = share(self.s.expected["flagged"].now), share(self.s.exceeded_capacity)
        return [f"It flags {flagged} of these rows, and there is room for {room}."]

    def _changes(self) -> tuple[str, list[str]]:
        drifted = [each for each in self.s.drift if each.drifted]
        lines = [f"{self.column(each.column)} {self.change(each)}." for each in drifted[:COLUMNS_NAMED]]
        if len(drifted) > COLUMNS_NAMED:
            lines.append(f"{len(drifted) - COLUMNS_NAMED:,} more moved by enough to matter.")
        if len(drifted) > 1:
            return f"{len(drifted)} columns", lines
        if drifted:
            return clipped(self.column(drifted[0].column), 24), lines
        if self.s.predictions_moved or self.s.exceeded_capacity:
            return "The case mix", ["No one column moved far, but together they move the predictions."]
        if any(each.worse_of_late and each.metric == "prediction" for each in self.s.periods):
            return "The latest period", ["Its predictions differ clearly from those of training."]
        if not self.s.drift:
            return "Cannot tell", ["The model holds nothing to compare the inputs with."]
        if self._falls_short and self.s.status != "degraded":
            return "The flagged", ["The inputs look as they did, and so do the outcomes of the other cases."]
        if self.s.status == "degraded":
            return "The outcomes", ["The inputs look as they did, but no longer lead to the same outcomes."]
        return "Nothing much", ["No column has moved by enough to matter to the predictions."]

    def _advice(self) -> tuple[str, list[str]]:
        faulty = [self.column(each.column) for each in self.s.drift if each.drifted and each.cause in FAULTS]
        if faulty:
            return "Check the data", [
                f"See whether {listed(faulty)} is still recorded as in training, in the same unit and codes. "
                "If the change is real, fit again."
            ]
        if any(each.code == "one_outcome" for each in self.s.warnings):
            return "Check the data", ["See whether the outcomes are all in, and are written as in training."]
        if self._falls_short:
            return "Say who was acted on", ["Check again with --acted, or with --trial if chance decided."]
        late = {each.metric for each in self.s.periods if each.worse_of_late}
        worse = {each.aspect for each in self.s.compared if each.worse or each.metric in late}
        action = self.s.action
        if self.s.status == "degraded" and worse == {"cost"}:
            return "Fit again", [
                "Calibration is not clearly off, so an update may not be enough. Harder cases can also "
                "raise the figure by themselves."
            ]
        if self.s.status == "degraded":
            how = "" if action is None else " --acted" if action.prevents is None else " --trial"
            return "Update it", [
                f"Run costfit update{how} on recent rows, and fit again if that is not enough."
            ]
        measured, assumed = (action.prevents, action.assumed) if action else (None, None)
        if measured and assumed is not None and (above(measured, assumed) or below(measured, assumed)):
            return "Update it", ["Run costfit update --trial, so that the cut-off follows what was measured."]
        if self.s.exceeded_capacity:
            return "Set a new cut-off", [
                "Run costfit update on rows with outcomes. Until then, predict --top fills the places."
            ]
        if self.s.status != "fine" and not self.s.compared:
            return "Get outcomes", ["Plan for the expected figures, and check again once outcomes are in."]
        return "Carry on", [
            "Check again with the next rows" + ("." if self.s.compared else ", and with outcomes.")
        ]


def _whole(value: float | None) -> str:
    return number(value) if value is None or abs(value) < 10 else f"{value:,.0f}".replace("-", "−")


def _works(action: Programme | None) -> Answer:
    question = "Does acting work?"
    if action is None or (prevents := action.prevents) is None:
        return Answer(question, "Cannot tell", ["Only a trial with outcomes can show that.", _FIND_OUT])
    lines = [f"In the trial it prevented {with_span(prevents, share)} of events."]
    if (value := prevents["value"] or 0) < 0:
        more: Estimate = {"value": -value, "low": -(prevents["high"] or 0), "high": -(prevents["low"] or 0)}
        lines = [f"In the trial, those who got the action had {with_span(more, share)} more events."]
    if action.assumed is not None:
        lines.append(f"The model assumed {share(action.assumed)}.")
    if above(prevents, 0):
        return Answer(question, "Yes", lines, tone="good")
    if below(prevents, 0):
        return Answer(question, "It does harm", lines, tone="bad")
    # A model updated with no benefit flags nobody, which would end the trial.
    advice = (
        "Keep holding cases back." if value > 0 else "Keep the model in use, and keep holding cases back."
    )
    return Answer(question, "Not yet clear", [*lines, advice], tone="doubtful")


def _if_fair(answer: Answer, summary: CheckSummary | UpdateSummary) -> Answer:
    if not any(each.code == "trial_imbalance" for each in summary.warnings):
        return answer
    lines = [*answer.lines, "But the arms differed beforehand, so chance may not have decided."]
    return Answer(answer.question, "In doubt", lines, tone="doubtful")


def _from_to(old: str, new: str) -> str:
    return f"stays at {old}" if old == new else f"goes from {old} to {new}"


def _worse(figure: Compared) -> str:
    reference = (
        f"validation gave {number(figure.validated)}"
        if figure.ideal is None
        else f"it should be {'at least ' if figure.aspect in ('cost', 'ranges') else ''}{short(figure.ideal)}"
    )
    return f"{figure.label} is {with_span(figure.now)}, where {reference}."


class UpdateWords(Struct, frozen=True):
    s: UpdateSummary
    template = "update.html"

    def closing_lines(self) -> list[str]:
        lines = [line for row in self.answer_rows() for answer in row for line in answer.lines]
        return [*lines, *self.s.exclusion_lines()]

    def answer_rows(self) -> list[list[Answer]]:
        if self.s.rules is None:
            return [self.answers()]
        changed, gained, advice = self.answers()
        works = [_if_fair(_works(self.s.action), self.s)] if self.s.action and self.s.action.prevents else []
        return [[changed, self._for_the_user(), gained], [*works, advice]]

    def rule_lines(self) -> list[tuple[str, str, str]]:
        """A name, the old model's figure, and the new one's."""
        assert self.s.rules is not None
        old, new = self.s.rules["before"], self.s.rules["after"]
        lines = [
            ("Flagged from a risk of", old.threshold, new.threshold),
            ("Share of these cases flagged", old.flagged, new.flagged),
            ("Share of events that acting prevents", old.prevents, new.prevents),
        ]
        return [(name, share(was), share(now)) for name, was, now in lines if now is not None]

    def _for_the_user(self) -> Answer:
        assert self.s.rules is not None
        question, old, new = "What changes for you?", self.s.rules["before"], self.s.rules["after"]
        was, now = (count(round(1000 * each.flagged)) for each in (old, new))
        lines = [f"Of 1,000 cases like these, {now} are flagged, against {was} before."]
        if new.threshold == 1:
            lines.append("Acting does not pay at any risk.")
        elif new.threshold is not None:
            lines.append(f"The cut-off {_from_to(share(old.threshold), share(new.threshold))}.")
        if old.prevents is None and new.prevents is not None:
            lines.append(_AS_ACTIONS)
        elif new.prevents != old.prevents:
            lines.append(f"The saved --prevents {_from_to(share(old.prevents), share(new.prevents))}.")
        return Answer(
            question, f"{share(new.flagged)} flagged" if new.flagged else "Nobody is flagged", lines
        )

    def answers(self) -> list[Answer]:
        loss, *others = self.s.gains
        clear = (loss.change["high"] or 0) < 0
        what = {
            "none": "No update was clearly better than leaving the predictions as they are.",
            "intercept": "Every prediction was moved the same way, to the level of the new rows.",
            "recalibration": "Both the level and the spread of the predictions were corrected.",
        }[self.s.update]
        gained = [
            f"On rows that had no part in the update, the loss goes from {number(loss.before['value'], 4)} "
            f"to {number(loss.after['value'], 4)} (change: {span(loss.change)})."
        ]
        gained += [
            f"{each.label} goes from {number(each.before['value'])} to {number(each.after['value'])}."
            for each in others
        ]
        share_gained = -(loss.change["value"] or 0) / (loss.before["value"] or 1)
        use = "The new model.json reads the original columns. If you use a query, export it again."
        changed, action = _UPDATES[self.s.update], "Use the new one"
        rules = self.s.rules
        if self.s.update == "none" and rules and rules["before"].prevents != rules["after"].prevents:
            changed = "The cut-off"
        elif self.s.update == "none" and len(self.s.renewed) > 1:
            changed = "The cut-off" if "cutoff" in self.s.renewed else "The ranges"
        elif self.s.update == "none":
            action = "Use either" if self.s.renewed else "Keep the model"
        if any(each.code == "update_falls_short" for each in self.s.warnings):
            action, use = "Fit again", f"An update is not enough. {use}"
        gain, tone = (f"{share(share_gained)} less loss", "good") if clear else ("Nothing certain", "")
        return [
            Answer("What was changed?", changed, [what, *(_RENEWED[each] for each in self.s.renewed)]),
            Answer("What did it gain?", gain, gained, tone=tone),
            Answer("What should be done?", action, [use]),
        ]
