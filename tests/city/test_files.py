"""Slot and river files in, plans out."""

import csv
import json
import re
import warnings
from pathlib import Path

import numpy as np
import pytest

from pipeline.actions.picks import pack
from pipeline.cli import main
from pipeline.errors import IllegalActionError, InputError
from pipeline.games.city.river import load_river
from pipeline.games.city.state import SITE, WATER
from tests.city.cities import city, expert_plan, replay, score

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TWO_SLOTS = "10.5,20,45,5\n60,20.25,0,3\n"
HUBS = {"industry": {"position": [10.5, 20]}, "campus": {"position": [60, 20]}}
LINE = [[35, -50], [35, 90]]
OUTLINE = [[30, -50], [30, 90], [40, 90], [40, -50], [30, -50]]


@pytest.fixture
def surveyed(tmp_path):
    def make(text=TWO_SLOTS, **changes):
        (tmp_path / "slots.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return city(slots=str(tmp_path / "slots.csv"), **changes)

    return make


def sites(environment, *fields):
    return environment.start(0).maps.sites[0][list(fields)].tolist()


def scattered(count, scale=1.0, origin=0.0):
    points = np.random.default_rng(0).uniform(0, 200, (count, 2)) * scale + origin
    return "".join(f"{x:.3f} {y:.3f} 0 5\n" for x, y in points)


@pytest.mark.parametrize(
    "text",
    [
        TWO_SLOTS,
        "10.5, 20, 45, 5\n60, 20.25",
        "  10.5   20 45 5 \n\n# the other bank\n60 20.25 0\n",
        "10.5\t20\t45\t5\n60\t20.25\t\t3\n",
        "sep=;\r\n10,5;20;45;5\r\n60;20,25;;\r\n;;;\r\n",
        '\ufeff"X (m)","Y (m)","Angle","Level"\r\n"10.5","20","45","5.0"\r\n"6e1","20.25","0","3"\r\n',
        "Harbour plan\n\nname,level,y,x,angle\nquay,5,20,10.5,45\nyard,3,20.25,60,0\n",
        TWO_SLOTS + "60,20.25,90,4\n",
        "Harbour plan\n" + TWO_SLOTS,
        "Harbour plan, phase 2\nSurveyed in May\nBy the port,,,\n\n" + TWO_SLOTS,
        "2031 harbour plan\nSlots by x and y, with an angle\n10.5 20 45 5\n60 20.25 0 3\n",
        "x_m,y_m,angle_deg,level\n" + TWO_SLOTS,
        "POINT_X,POINT_Y,RotationDegrees,Level\n" + TWO_SLOTS,
        "x,y,angle,level\nm,m,°,-\n" + TWO_SLOTS,
        "x,y,angle,level\n,,[deg]\n" + TWO_SLOTS,
        "x (m) y (m) angle (deg) level\n10.5 20 45° 5\n60 20.25 0° 3\n",
        "easting;northing;height;angle;level\n10,5;20;41,5;45;5\n60;20,25;n/a;0;3\n",
        "# x y z angle level\n10.5 20 41.5 45 5\n60 20.25 41.7 0 3\n",
        "# x and y, then the rest\n" + TWO_SLOTS,
        "Harbour plan\nm,m,m,deg,-\n10.5,20,41.5,45,5\n60,20.25,41.7,0,3\n",
        "x,y,x_old,rotation,angle,level\n10.5,20,1,2,45,5\n60,20.25,1,2,0,3\n",
    ],
)
def test_the_ways_to_write_a_slot_file_read_alike(surveyed, text):
    assert sites(surveyed(text), "x", "y", "angle", "level") == [(10.5, 20, 45, 5), (60, 20.25, 0, 3)]


@pytest.mark.parametrize(
    "head", ["x,y,angle_rad", "x,y,Angle (radians)", "x,y,theta/rad", "x,y,angle\nm,m,rad", "# x, y, angle [rad]"]
)
def test_radians_become_degrees(surveyed, head):
    angles = sites(surveyed(f"{head}\n10,20,1.570796\n60,20,-0.785398\n"), "angle")
    assert np.ravel(angles) == pytest.approx([90, -45], abs=1e-3)


@pytest.mark.parametrize("head", ["x,y,z", "x,y,z\nm,m,m", "X [m],Y [m],Elevation [m]", "m,m,m", "# x y z", "//X,Y,Z"])
def test_a_named_height_is_ignored_without_a_word(surveyed, head):
    with warnings.catch_warnings(record=True, action="always") as caught:
        environment = surveyed(f"{head}\n10,20,41.5\n60,20,41.7\n", unit=1)
    assert sites(environment, "angle", "level") == [(0, 3), (0, 3)]
    assert not [warning for warning in caught if re.search("ignoring|third column", str(warning.message))]


@pytest.mark.parametrize(
    ("third", "angle", "notice"), [(41.5, 41.5, "could be an angle or a height"), (412.5, 0, "taken for a height")]
)
def test_a_third_column_with_no_name_is_said_to_be_in_doubt(surveyed, third, angle, notice):
    with pytest.warns(UserWarning, match=notice):
        environment = surveyed(f"10,20,{third}\n60,20,{third}\n")
    assert sites(environment, "angle") == [(angle,), (angle,)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no rows"),
        ("1,2\n\n3,four\n", "line 3: y is 'four'"),
        ("1,oops\n3,4\n", "line 1: y is 'oops'"),
        ("1,2\n3,4\n5\n", "line 3: y is missing"),
        ("1,2\nnan,4\n", "line 2: x is 'nan'"),
        ("1,2\n1e999,4\n", "line 2: x is '1e999'"),
        ("1,2\n#REF!,4\n", "line 2: x is '#REF!'"),
        ("1,2,3,4,5\n", "line 1: 5 values"),
        ("1,2,0,3\n3,4,5,45\n", "line 2: level must be"),
        ("east,north\n1,2\n", "line 1: x is 'east'"),
        ("lat lon\n1 2\n", "line 1: x is 'lat'"),
        ("Harbour plan\noops,2\n3,4\n", "line 2: x is 'oops'"),
        ("x,y\nm,oops\n3,4\n", "line 2: x is 'm'"),
        ("x,y\n10 m,20 m\n3,4\n", "line 2: x is '10 m'"),
        ("x,y\n10m,20m\n3,4\n", "line 2: x is '10m'"),
        ("10,20,41.5,90\n", "such as x,y,z,angle"),
        ("x_m,y_ft\n1,2\n", "in m and ft"),
        ("x_deg,y_deg\n13,52\n14,53\n", "Project them to metres"),
        ("x,y,angle\nm,m,mil\n1,2,3\n", "line 2: the angle's unit is 'mil'"),
        ("x,y,angle_deg,angle_rad\n1,2,0,0\n", "the header repeats angle"),
        ("1,234\t5\n2,500\t7\n", "line 1: the comma in '1,234'"),
        ("1,5;2.5\n", "line 1: the comma in '1,5'"),
        ("1,2\n".encode("utf-16"), "not UTF-8"),
        ("13.401,52.520\n13.409,52.524\n", "If they are degrees"),
        pytest.param("1,2\n" * 20_001, "the limit is 20,000", id="too long"),
    ],
)
def test_a_bad_slot_file_is_refused_with_its_line(surveyed, text, cause):
    with pytest.raises(InputError, match=cause):
        surveyed(text)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"extent": [0, 0, 50, 50]}, "line 2: .* is outside env.extent"),
        ({"hubs": {"industry": {"position": [900, 900]}}, "river": LINE}, "IND can build on 0"),
        ({"river": [[5000, 0], [5000, 10]]}, "far from every slot"),
        ({"river": [[1, 1], [1, 1]]}, "two different points"),
        ({"river": [[0, 0], [50, 0], [0, 0]]}, "encloses no water"),
        ({"river": "missing.geojson"}, "cannot read missing.geojson"),
        ({"river": OUTLINE, "hubs": {"campus": {"position": [35, 0]}}}, "is in the river"),
    ],
)
def test_a_map_that_cannot_work_is_refused(surveyed, changes, cause):
    with pytest.raises(InputError, match=cause):
        surveyed(**changes)


@pytest.mark.parametrize(
    ("text", "changes", "notice"),
    [
        ("10,20\n60,20\n", {}, "leaves IND only S"),
        (TWO_SLOTS, {}, r"env.hubs.industry.position=\[10.5, 20.0\]"),
        ("Harbour plan, phase 2\n" + TWO_SLOTS, {}, "line 1: skipped 'Harbour plan phase 2' as a title"),
        ("x_ft,y_ft\n10,20\n60,20\n", {}, "Set env.unit=0.3048"),
        ("1,10,20\n2,60,20\n3,35,40\n", {}, "If it numbers the rows"),
        (TWO_SLOTS * 2, {}, "left out 2 rows"),
        (TWO_SLOTS + "35,0\n", {"river": OUTLINE}, "1 slots lie in the river"),
        pytest.param(scattered(200, 20), {}, "fitted to the map", id="fitted"),
        pytest.param(scattered(200, 20), {"unit": 2}, "can build on 2 of the 200", id="sparse"),
    ],
)
def test_what_was_assumed_is_said(surveyed, text, changes, notice):
    with pytest.warns(UserWarning, match=notice):
        surveyed(text, **changes)


@pytest.mark.parametrize("count", [200, 2000])
@pytest.mark.parametrize(("scale", "origin"), [(1, 0), (15, 4e6), (0.01, -1)])
def test_a_slot_file_alone_gives_a_map_to_build_on(surveyed, count, scale, origin):
    environment = surveyed(scattered(count, scale, origin))
    assert environment.spec == city().spec
    assert replay(environment, 0, expert_plan(environment, 0)).state.accounts["buildings"].min() >= 5


def test_the_same_map_in_metres_plays_the_same(surveyed):
    in_units = surveyed(hubs=HUBS, river=LINE).start(0)
    hubs = {"industry": {"position": [1021, 40]}, "campus": {"position": [1120, 40]}}
    in_metres = surveyed("1021,40,45,5\n1120,40.5\n", unit=1, hubs=hubs, river=[[1070, -9], [1070, 90]]).start(0)
    np.testing.assert_allclose(in_metres.state.terms["income"], in_units.state.terms["income"])


def test_cost_and_income_by_hand(surveyed):
    """IND's L on its hub, where the land price is 1, and 49 m from the river."""
    cost, income, _ = surveyed(hubs=HUBS, river=LINE).start(0).state.terms[0, 0, 0, 2]
    assert cost == 2400 + 200 + 11 * 100
    assert income == pytest.approx((600 - 300 - 70 + 600 * 0.2 * 2 ** (-49 / 120)) * 1.25)


@pytest.mark.parametrize(
    ("name", "text", "distance"),
    [
        ("river.txt", "35 -50\n35 90\n", 24.5),
        ("river.txt", "35,-50,0\n35,90,2.5\n", 24.5),
        ("river.xyz", "The river, from the north\n35 -50 12.25\n35 90\n", 24.5),
        ("river.csv", "z;y;x\nm;m;m\n2,5;-50;35\n0;90;35\n", 24.5),
        ("river.txt", "{35, -50, 0}\n{35, 90, 0}\n", 24.5),
        ("river.json", json.dumps(LINE), 24.5),
        ("river.geojson", json.dumps({"type": "LineString", "coordinates": [[35, -50, 0], [35, 90, 0]]}), 24.5),
        ("river.geojson", json.dumps({"type": "MultiLineString", "coordinates": [[[35, -60], LINE[0]], LINE]}), 24.5),
        (
            "river.geojson",
            json.dumps({"features": [{"geometry": {"type": "Polygon", "coordinates": [OUTLINE]}}]}),
            19.5,
        ),
        ("river.csv", "".join(f"{x},{y}\n" for x, y in OUTLINE[:-1]), 19.5),
    ],
)
def test_a_river_file_parts_the_banks(surveyed, tmp_path, name, text, distance):
    (tmp_path / name).write_text(text)
    environment = surveyed(river=str(tmp_path / name))
    (west, to_river), (east, _) = sites(environment, "bank", "to_river")
    assert ({west, east}, to_river) == ({0, 1}, distance)
    assert (environment.start(0).state.access[0] < 30).sum(0).tolist() == [1, 1]
    assert environment.sources() == [tmp_path / "slots.csv", tmp_path / name]


@pytest.mark.parametrize(
    "text", ["{", "{}", "[[1], [2]]", "[[0, 0], [NaN, 1]]", '{"type": "MultiLineString", "coordinates": 3}']
)
def test_bad_geojson_is_refused(surveyed, tmp_path, text):
    (tmp_path / "river.json").write_text(text)
    with pytest.raises(InputError, match=r"river\.json"):
        surveyed(river=str(tmp_path / "river.json"))


def test_a_river_in_another_unit_is_brought_to_that_of_the_slots(surveyed, tmp_path):
    (tmp_path / "river.csv").write_text("x_km,y_km\n0.035,-0.05\n0.035,0.09\n")
    environment = surveyed("x_m,y_m,angle,level\n" + TWO_SLOTS, river=str(tmp_path / "river.csv"))
    assert np.ravel(sites(environment, "to_river")) == pytest.approx([24.5, 25])


def test_a_river_whose_rows_may_be_numbered_is_refused(surveyed, tmp_path):
    (tmp_path / "river.csv").write_text("1,35,-50\n2,35,20\n3,35,90\n")
    with pytest.raises(InputError, match="x,y,z or id,x,y"):
        surveyed(river=str(tmp_path / "river.csv"))


def test_the_outline_of_a_horseshoe_river_parts_inside_from_outside():
    def arc(radius, angles):
        return np.column_stack([radius * np.cos(angles), radius * np.sin(angles)])

    course = np.linspace(0, 5, 60)
    river = load_river(tuple(map(tuple, np.vstack([arc(50, course), arc(42, course[::-1])]))), 1.0)
    rings = np.zeros((3, 40), SITE)
    for ring, radius in zip(rings, (40, 46, 52), strict=True):
        ring["x"], ring["y"] = arc(radius, np.linspace(0.05, 4.95, 40)).T
        river.locate(ring)
    assert [set(ring["bank"]) for ring in rings] in ([{0}, {WATER}, {1}], [{1}, {WATER}, {0}])


def test_standing_buildings_take_their_slot_or_get_one(surveyed):
    standing = [{"agent": "EDU", "type": "L", "position": at} for at in ([60.1, 20.2], [80, 30])]
    batch = surveyed(TWO_SLOTS + "61,22\n", standing=standing).start(0)
    assert [(asset.id, asset.month) for asset in batch.assets(0)] == [(1, -1), (3, -1)]


def test_a_file_is_solved_once_for_all_seeds(surveyed):
    environment = surveyed(scattered(60), months=18)
    assert environment.bound(1) is environment.bound(2)
    assert score(replay(environment, 5, environment.bound(1).plan)) == pytest.approx(environment.bound(1).objective)


def test_a_plan_comes_back_in_the_users_coordinates(surveyed, tmp_path):
    hubs = {"industry": {"position": [500000, 40]}, "campus": {"position": [500100, 40]}}
    environment = surveyed("500000.1234,40,12.346,5\n500002,41\n500100,-0.0001\n", unit=0.1, hubs=hubs, months=3)
    (tmp_path / "notes.txt").write_text("mine")
    summary = environment.export_plan(0, pack([[(0, 2), (1, 0)], [(2, 1)], []]), tmp_path)
    assert [(tmp_path / f"month_0{month}.txt").read_text() for month in range(3)] == [
        "5(500000.123, 40.000, 0)12.35, 3(500002.000, 41.000, 0)0.00",
        "1(500100.000, 0.000, 0)0.00",
        "",
    ]
    rows = list(csv.DictReader((tmp_path / "builds.csv").read_text().splitlines()))
    assert [[float(row[key]) for key in ("cost", "budget_before", "budget_after")] for row in rows] == [
        [3700, 15000, 11300],
        [2200, 11300, 9100],
        [2489, 10000, 7511],
    ]
    assert (rows[0]["x"], rows[0]["agent"], rows[0]["type"]) == ("500000.1234", "IND", "L")
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert "IND: 1 S, 0 M, 1 L" in summary


def test_a_bad_plan_writes_nothing(tmp_path):
    environment = city("city_flat", months=2)
    with pytest.raises(IllegalActionError):
        environment.export_plan(0, pack([[(0, 0)], [(0, 0)]]), tmp_path)
    with pytest.raises(InputError, match="before the game ends"):
        environment.export_plan(0, pack([[(0, 0)]]), tmp_path)
    assert not list(tmp_path.iterdir())


def export(folder, months, slot=0):
    return city("city_flat", months=months).export_plan(0, pack([[(slot, 0)], *[[]] * (months - 1)]), folder)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_plan_takes_the_place_of_the_whole_of_an_earlier_one(tmp_path):
    export(tmp_path / "reused", months=4, slot=1)
    for name in ("reused", "fresh"):
        export(tmp_path / name, months=2)
    assert contents(tmp_path / "reused") == contents(tmp_path / "fresh")


@pytest.mark.parametrize("earlier_plan", [False, True])
@pytest.mark.parametrize(
    ("name", "text"), [("builds.csv", "month,notes\n0,mine\n"), ("month_01.txt", "5(1.000, 2.000, 0)0.00")]
)
def test_a_plan_replaces_no_file_of_the_users(tmp_path, earlier_plan, name, text):
    if earlier_plan:
        export(tmp_path, months=3)
    (tmp_path / name).write_text(text)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name}, which maskwright did not write"):
        export(tmp_path, months=2)
    assert contents(tmp_path) == before


def test_a_city_with_an_xyz_river_is_planned_from_the_command_line(workdir):
    rows = [f"{x},{y},30" for x in (10, 14, 56, 60) for y in (18, 22)]
    Path("slots.csv").write_text("\n".join(["x,y,angle_deg", *rows]))
    Path("river.txt").write_text("35,-50,0\n36,20,1.5\n35,90,2.5\n")
    assert main(["plan", "solver=true", "env.slots=slots.csv", "env.river=river.txt", "out_dir=plan"]) == 0
    builds = list(csv.DictReader(Path("plan/builds.csv").read_text().splitlines()))
    assert {build["angle"] for build in builds} == {"30.0"}
    banks = {(build["agent"], float(build["x"]) < 35) for build in builds}
    assert banks in ({("IND", True), ("EDU", False)}, {("IND", False), ("EDU", True)})
