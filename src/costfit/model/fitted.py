"""The fitted model: all that prediction needs, and no training row."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from costfit.errors import CostfitWarning, Notice
from costfit.learners.hazard_scorer import HazardScorer
from costfit.learners.points.scorer import PointsScorer
from costfit.model.batches import PredictionJob, labels_for, restated
from costfit.model.card import Card
from costfit.model.explanations import Wording, sentences
from costfit.model.file import read_model, write_model
from costfit.model.overview import as_html
from costfit.model.saved import SavedModel
from costfit.options.calls import ExplainOptions, PredictOptions, ReadOptions
from costfit.options.declaring import method_takes
from costfit.options.groups import DecisionCosts
from costfit.support.links import HAZARD
from costfit.support.spelling import suggests_keywords
from costfit.tables.output import as_output
from costfit.tables.reading import read_table


class Model(SavedModel, frozen=True, kw_only=True):
    """A fitted model, from `costfit.load` or a result. It holds no training row.

    Public are `predict`, `explain`, `with_costs`, `to_sql`, `to_xlsx` and `save`. The fields are those of
    model.json, and may change with its format.
    """

    def __repr__(self) -> str:
        return f"<costfit model of {self.target.name!r}, from {len(self.scorer.columns)} columns>"

    def _repr_html_(self) -> str:
        return as_html(self)

    @method_takes(PredictOptions)
    def predict(self, options: PredictOptions) -> Any:
        """Predict and decide for each row of a table, in order. The costs default to the model's own.

        The keywords are the flags of `costfit predict`. Values that training never saw are counted in a
        `CostfitWarning`.

        Returns
        -------
        polars.DataFrame or pandas.DataFrame
            `risk` and `flag` for an outcome; `prediction` for a quantity; or a risk for each class, and an
            `action`. A fit with `interval` adds `low` and `high`, and one with `exclude` adds `excluded`.

        Examples
        --------
        >>> import costfit
        >>> from costfit.demos.cohort import simulate_cohort
        >>> stays = simulate_cohort(rows=600).select("age", "readmitted")
        >>> model = costfit.fit(stays, "readmitted", validation="none").model
        >>> model.predict({"age": [50, 90]}).columns
        ['risk', 'flag']
        """
        job, notices = PredictionJob.of(self, options), list[Notice]()
        rows = read_table(options.table, wanted=list(self.schema.inputs), **vars(ReadOptions.among(options)))
        (predictions,) = job.stream([rows], notices)
        for notice in notices:
            warnings.warn(str(notice), CostfitWarning, stacklevel=3)
        return as_output(predictions, options.output, options.table)

    @method_takes(DecisionCosts)
    def with_costs(self, costs: DecisionCosts) -> "Model":
        """The same risks, decided at other costs, with no refit. What is not given stays as it was.

        Returns
        -------
        Model
            A new model. This one is unchanged.

        Examples
        --------
        >>> import costfit
        >>> from costfit.demos.cohort import simulate_cohort
        >>> stays = simulate_cohort(rows=600).select("age", "readmitted")
        >>> model = costfit.fit(stays, "readmitted", validation="none").model
        >>> model.with_costs(miss_cost=1000).predict({"age": [50]})["flag"].to_list()
        [1]
        """
        decision = restated(self, vars(costs))
        is_stale = self.profile and decision.prices != self.decision.prices
        profile = self.profile.at_other_costs() if self.profile and is_stale else self.profile
        given = (costs.miss_cost, costs.false_alarm_cost, costs.event_cost)
        is_priced = self.costs_stated or any(each is not None for each in given)
        return replace(self, decision=decision, profile=profile, costs_stated=is_priced)

    @suggests_keywords
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as plain JSON, which `costfit.load` opens.

        Parameters
        ----------
        path : str or path
            A file, or a folder that exists, where it is then called model.json.

        Examples
        --------
        >>> model.save("model.json")  # doctest: +SKIP
        """
        write_model(self, path)

    @suggests_keywords
    def to_sql(self, dialect: str, table: str, keep: Sequence[str] | str = ()) -> str:
        """One SELECT that gives the columns of `predict` inside a database.

        Parameters
        ----------
        dialect : {"sqlite", "duckdb", "postgres", "tsql", "bigquery", "snowflake"}
            The database that will run it.
        table : str
            The table or view to score, such as clinic.stays.
        keep : str or sequence of str, default=()
            Columns to copy in front of the results.

        Returns
        -------
        str
            The query.

        Examples
        --------
        >>> import costfit
        >>> from costfit.demos.cohort import simulate_cohort
        >>> stays = simulate_cohort(rows=600).select("age", "readmitted")
        >>> model = costfit.fit(stays, "readmitted", validation="none").model
        >>> "SELECT" in model.to_sql("sqlite", "stays", keep="patient")
        True
        """
        from costfit.model.sql.query import write_query  # sqlglot is slow to import

        return write_query(self, dialect, table, keep)

    @suggests_keywords
    def to_xlsx(self, path: str | os.PathLike[str]) -> None:
        """Write a workbook with a live calculator, a table of effects and the whole equation.

        Parameters
        ----------
        path : str or path
            The file, whose name ends in .xlsx.

        Raises
        ------
        CostfitError
            If the model is not `linear`, `splines` or `points`, or is too large for a sheet.

        Examples
        --------
        >>> model.to_xlsx("model.xlsx")  # doctest: +SKIP
        """
        from costfit.model.workbook.book import write_workbook  # sqlglot is slow to import

        write_workbook(self, path)

    @method_takes(ExplainOptions)
    def explain(self, options: ExplainOptions) -> list[str]:
        """Say what the model's effects mean, in the table's own units.

        Returns
        -------
        list of str
            Sentences, the most important effects first. Of a large model only a few, unless `all`.

        Examples
        --------
        >>> import costfit
        >>> from costfit.demos.cohort import simulate_cohort
        >>> stays = simulate_cohort(rows=600).select("age", "readmitted")
        >>> model = costfit.fit(stays, "readmitted", validation="none").model
        >>> any("age" in sentence for sentence in model.explain())
        True
        """
        link = HAZARD if isinstance(self.scorer, HazardScorer) else self.calibrator.scale
        wordings = Wording.for_scores(self.target, link, self.schema, labels_for(self, options.labels))
        if isinstance(self.scorer, PointsScorer):
            lines = Card.of(self, wordings[0].labels).sentences(wordings[0].subject, every=options.all)
        else:
            lines = sentences(wordings, self.scorer, self.calibrator, every=options.all)
        return [
            *lines,
            *(wordings[0].of_direction(name, sign) for name, sign in self.directions.items()),
            "These are associations in the training table, not what a change would bring about.",
        ]


@suggests_keywords
def load(path: str | os.PathLike[str]) -> Model:
    """Open a saved model, of this or any earlier format. Loading runs no code from the file.

    Parameters
    ----------
    path : str or path
        A model.json, or the folder that holds one.

    Returns
    -------
    Model

    Raises
    ------
    CostfitError
        If the file is missing, damaged, or from a newer costfit.

    Examples
    --------
    >>> costfit.load("out/model.json").predict("new.csv")  # doctest: +SKIP
    """
    return read_model(path, Model)
