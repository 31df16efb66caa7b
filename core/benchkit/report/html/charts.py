"""The charts, without their data: the page feeds them the rows that pass its filters."""

from typing import Any

import altair as alt
import vl_convert

ROWS = alt.NamedData("rows")
SECONDS = "format(datum.value, '.3~s') + 's'"


def javascript() -> str:
    version: Any = "_".join(alt.SCHEMA_VERSION.split(".")[:2])
    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;", version)


def details(**titles: str) -> list[Any]:
    return [alt.Tooltip(f"{field}:N", title=title) for field, title in titles.items()]


def intervals(label: str, colour: Any, tooltip: list[Any]) -> Any:
    """A row for each label, with its median and interval, under a heading for each case."""
    axis = alt.Axis(labelExpr=SECONDS, tickCount=5, labelOverlap=True, labelSeparation=8, orient="top")
    time = {"scale": alt.Scale(type="log", padding=12), "axis": axis, "title": None}
    base = alt.Chart().encode(y=alt.Y(f"{label}:N", title=None, sort=None), color=colour, tooltip=tooltip)
    layers = alt.layer(
        base.mark_rule(strokeWidth=2).encode(x=alt.X("low:Q", **time), x2="high:Q"),
        base.mark_point(filled=True, size=45, opacity=1).encode(x=alt.X("time:Q", **time)),
        base.mark_text(align="left", dx=8).encode(x=alt.value(alt.expr("child_width")), text="shown:N"),
        data=ROWS,
    ).properties(height=alt.Step(17))
    header = alt.Header(labelOrient="top", labelAnchor="start", labelFontWeight="bold", labelPadding=2)
    faceted = layers.facet(row=alt.Row("heading:N", title=None, sort=None, header=header), spacing=4)
    return faceted.resolve_scale(y="independent")


def bandwidth() -> Any:
    size = alt.X("bytes:Q", title="bytes that the op must move", scale=alt.Scale(type="log", padding=12))
    size = size.axis(labelExpr="format(datum.value, '~s') + 'B'", tickCount=5, labelOverlap=True, labelSeparation=8)
    rate = {"title": "GB/s", "scale": alt.Scale(type="log", padding=12), "axis": alt.Axis(tickCount=5)}
    colour = alt.Color("kernel:N", title=None, legend=alt.Legend(orient="bottom", columns=2, labelLimit=170))
    base = alt.Chart(ROWS).encode(x=size)
    roof = base.transform_filter("datum.roof > 0").encode(
        y=alt.Y("max(roof):Q", **rate), detail="mode:N", tooltip=[alt.Tooltip("max(roof):Q", title="best copy, GB/s")]
    )
    points = base.mark_point(filled=True, size=45).encode(
        y=alt.Y("rate:Q", **rate),
        color=colour,
        tooltip=details(case="case", kernel="kernel", shown="time", share="share of the roof"),
    )
    marker = alt.OverlayMarkDef(color="gray", shape="stroke", filled=False, size=90)
    return alt.layer(roof.mark_line(color="gray", strokeDash=[4, 3], point=marker), points).properties(height=240)


def history() -> Any:
    axis = alt.Axis(labelExpr="labels[datum.value] || ''", tickMinStep=1, tickCount=5, labelOverlap=True, grid=False)
    time = {"title": None, "scale": alt.Scale(zero=True), "axis": alt.Axis(labelExpr=SECONDS, tickCount=3)}
    base = alt.Chart(ROWS).encode(x=alt.X("run:Q", title=None, scale=alt.Scale(zero=False, nice=False), axis=axis))
    tooltip = details(name="run", commit="commit", when="date", shown="time", step="step")
    return (
        alt.layer(
            base.mark_area(opacity=0.25).encode(y=alt.Y("low:Q", **time), y2="high:Q"),
            base.mark_line(point={"size": 14}, strokeWidth=1.5).encode(y=alt.Y("time:Q", **time), tooltip=tooltip),
            base.transform_filter("datum.step").mark_rule(color="#e45756", strokeDash=[3, 3]).encode(tooltip=tooltip),
        )
        .add_params(alt.param(name="labels", value=[]))
        .properties(height=110)
    )


def specifications() -> dict[str, Any]:
    facts = details(
        case="case", kernel="kernel", shown="time", mode="timed by", share="share of the roof", notes="notes"
    )
    places = alt.Scale(
        domain=["winner", "tied", "finalist", "screened"], range=["#2f9e44", "#e8a33d", "#4c8fd6", "#888"]
    )
    charts = {
        "times": intervals("kernel", alt.Color("kernel:N", legend=None), facts),
        "bandwidth": bandwidth(),
        "history": history(),
        "tuning": intervals(
            "config", alt.Color("place:N", scale=places, legend=None), details(config="config", place="place")
        ),
    }
    return {name: chart.to_dict() for name, chart in charts.items()}
