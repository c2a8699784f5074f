"""The job shop and routing, against answers found another way."""

import itertools
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.sparse import csgraph

import maskwright
from pipeline.cli import main
from pipeline.games.jobshop import JobShop, most_work_remaining
from pipeline.games.jobshop import files as shop_files
from pipeline.games.routing import Routing, nearest_neighbour
from pipeline.games.routing import files as routing_files
from pipeline.games.routing.tree import spanning_tree

MACHINES = [[0, 1, 2], [0, 2, 1], [1, 2, 0]]
DURATIONS = [[3, 2, 2], [2, 1, 4], [4, 3, 0]]
JSPLIB = "# three jobs\n3 3\n0 3 1 2 2 2\n0 2 2 1 1 4\n1 4 2 3 0 0\n"
TAILLARD = (
    "Nb of jobs, Nb of Machines, Time seed\n 3 3 840612802\nTimes\n3 2 2\n2 1 4\n4 3 0\nMachines\n1 2 3\n1 3 2\n2 3 1"
)
CVRP = """NAME : four
TYPE : CVRP
DIMENSION : 4
EDGE_WEIGHT_TYPE : EUC_2D
CAPACITY : 10
NODE_COORD_SECTION
1 0 0
2 3 4
3 3 5.2
4 -6 8
DEMAND_SECTION
1 0
2 6
3 4
4 7
DEPOT_SECTION
1
-1
EOF
"""


def endings(env, **reset):
    """The last info of every episode that the masks allow."""
    env.reset(**reset)

    def below():
        state = env.save_snapshot()
        for action in np.flatnonzero(env.action_masks()):
            env.load_snapshot(state)
            *_, done, _, info = env.step(action)
            yield from [info] if done else below()

    return list(below())


def shortest_makespan(machines, durations):
    best = np.inf
    for order in set(itertools.permutations([0, 1, 2] * 3)):
        done, job_free, machine_free = [0] * 3, [0] * 3, [0] * 3
        for job in order:
            machine = machines[job][done[job]]
            job_free[job] = machine_free[machine] = (
                max(job_free[job], machine_free[machine]) + durations[job][done[job]]
            )
            done[job] += 1
        best = min(best, max(job_free))
    return best


def test_the_conflict_sets_leave_an_optimal_schedule_within_reach():
    env = JobShop(3, 3)
    for seed in range(3):
        best = min(info["makespan"] for info in endings(env, seed=seed))
        assert best == shortest_makespan(env.machines, env.durations)


def test_a_schedule_keeps_each_jobs_order_and_never_shares_a_machine():
    env = JobShop(8, 5)
    observation, _ = env.reset(seed=0)
    total, done = -env.bound, False
    while not done:
        observation, reward, done, _, info = env.step(most_work_remaining(observation, env.action_masks()))
        total += reward
    starts = info["starts"]
    ends = starts + env.durations[:, :5]
    assert starts.min() == 0
    assert (starts[:, 1:] >= ends[:, :-1]).all()
    for machine in range(5):
        own = env.machines[:, :5] == machine
        assert (np.sort(starts[own])[1:] >= np.sort(ends[own])[:-1]).all()
    assert info["makespan"] == ends.max() == -total
    assert len(ElementTree.fromstring(env.render()).findall("{*}path")) == 8


@pytest.mark.parametrize(
    "text",
    [JSPLIB, TAILLARD, "\ufeff3 x 3 shop\r\n\r\n" + JSPLIB.replace(" ", "\t"), JSPLIB.replace(" ", ",") + ",,,\n"],
)
def test_both_job_shop_formats_are_read_as_users_save_them(tmp_path, text):
    (tmp_path / "shop").write_text(text)
    assert [table.tolist() for table in shop_files.read_instance(tmp_path / "shop")] == [MACHINES, DURATIONS]
    found = min(info["makespan"] for info in endings(JobShop(), options={"instance": tmp_path / "shop"}))
    assert found == shortest_makespan(MACHINES, DURATIONS)


@pytest.mark.parametrize(
    "text", [CVRP, "My depots\n\n" + CVRP.lower().replace("\n", "\r\n"), CVRP.replace("3 4\n", "3,4\n\n")]
)
def test_a_vehicle_never_carries_too_much_and_lengths_are_rounded_as_published(tmp_path, text):
    (tmp_path / "four.vrp").write_text(text)
    found = endings(Routing(), options={"instance": tmp_path / "four.vrp"})
    assert min(info["length"] for info in found) == (5 + 1 + 6) + (10 + 10)
    trips = {trip for info in found for trip in "".join(map(str, info["route"])).split("0")}
    assert trips == {"", "1", "2", "3", "12", "21"}


def test_the_spanning_tree_is_scipys_and_knows_what_hangs_from_each_point():
    places = np.random.default_rng(0).random((30, 2)) @ [1, 1j]
    distances = np.abs(places[:, None] - places)
    tree = csgraph.minimum_spanning_tree(distances)
    ways = csgraph.shortest_path(tree, directed=False)
    hangs = np.isclose(ways[0][:, None] + ways, ways[0]) & ~np.eye(30, dtype=bool)  # [above, below]
    edge, depth, branch, height, degree = spanning_tree(distances)
    assert edge.sum() == pytest.approx(tree.sum())
    np.testing.assert_allclose(depth, ways[0])
    np.testing.assert_allclose(branch, hangs @ edge)
    np.testing.assert_allclose(height, (hangs * ways).max(1))
    np.testing.assert_array_equal(degree, ((tree + tree.T).toarray() > 0).sum(1))


@pytest.mark.parametrize("capacity", [None, 12])
def test_a_routes_bound_never_passes_its_length_and_the_rewards_are_its_rise(capacity):
    env = Routing(8, capacity)
    for seed in range(20):
        observation, info = env.reset(seed=seed)
        bounds, total = [env.bound], 0
        while not info:
            observation, reward, _, _, info = env.step(nearest_neighbour(observation, env.action_masks()))
            bounds.append(env.bound)
            total += reward
        assert 0 < bounds[0] <= max(bounds) <= info["length"] + 1e-9
        assert total == pytest.approx(bounds[0] - info["length"])


def test_a_tour_visits_each_stop_once_and_its_observation_ignores_the_maps_pose(tmp_path):
    assert len({tuple(info["route"]) for info in endings(Routing(5), seed=0)}) == 24
    env = Routing(7)
    observation, _ = env.reset(seed=0)
    places = env.problem.places
    assert nearest_neighbour(observation, env.action_masks()) == 1 + np.abs(places[1:] - places[0]).argmin()
    nodes = "".join(f"{at} {place.real} {place.imag}\n" for at, place in enumerate(places * (300 + 400j) + 50, 1))
    (tmp_path / "turned.tsp").write_text(f"TYPE: TSP\nNODE_COORD_SECTION\n{nodes}")
    turned, _ = env.reset(options={"instance": tmp_path / "turned.tsp"})
    np.testing.assert_allclose(turned["stops"], observation["stops"], atol=1e-5)
    assert ElementTree.fromstring(env.render()).find("{*}polyline") is not None


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (shop_files.read_instance, JSPLIB.replace("2 1 1 4", "2 1 1"), "line 4: expected 6 numbers, got 5"),
        (shop_files.read_instance, JSPLIB.replace("1 4 2 3", "1 4 3 3"), "line 5: there is no machine 3"),
        (shop_files.read_instance, JSPLIB.replace("1 2 2 2", "1 -2 2 2"), "line 3: -2 is no whole number"),
        (shop_files.read_instance, JSPLIB.replace("3 3", "4 3"), "line 5: 4 jobs take 4 rows"),
        (shop_files.read_instance, "", "line 1: expected the numbers"),
        (routing_files.read_instance, CVRP.replace("3 3 5.2", "3 3 far"), "line 9: expected 3 numbers"),
        (routing_files.read_instance, CVRP.replace("EUC_2D", "GEO"), "line 4: distances must be"),
        (routing_files.read_instance, CVRP.replace("4 7", "4 70"), "line 11: each of the 4 nodes needs a demand"),
        (routing_files.read_instance, CVRP.replace("4 -6 8\n", ""), "line 3: the dimension"),
        (routing_files.read_instance, "", "no NODE_COORD_SECTION"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(tmp_path, read, text, cause):
    (tmp_path / "broken").write_text(text)
    with pytest.raises(maskwright.InputError, match=cause):
        read(tmp_path / "broken")


@pytest.mark.parametrize("experiment", ["jobshop", "routing"])
def test_the_checks_pass_and_a_broken_instance_exits_2(workdir, capsys, experiment):
    checks = {"steps": 150, "branch_steps": 30, "repeat_steps": 30, "instances": 2}
    config = {
        "tracking.enabled": False,
        "checks": checks,
        "env.kwargs": {"jobs": 5, "machines": 3} if experiment == "jobshop" else {"stops": 6, "capacity": 15},
    }
    verdicts = {check["name"]: check["status"] for check in maskwright.check(experiment, config=config).checks}
    assert {verdicts[name] for name in ("sound", "snapshot", "deterministic", "hidden_moves")} == {"passed"}
    Path("broken.txt").write_text("NODE_COORD_SECTION\n1 2\n0 x\n")
    assert main(["run", f"experiment={experiment}", "env.instances.test=broken.txt"]) == 2
    assert "broken.txt, line " in capsys.readouterr().err
