"""Every config key and every named value in the release's manual is still taken.

`maskwright baseline` and `maskwright plan solver=true` compose the config, refuse an unknown key or value, and build
the environment. They train nothing, and `plan` stops there for an environment with no solver.
"""

import shutil
import socket
import zipfile
from importlib.util import find_spec

import pytest
import yaml

from tests.release.uses import LADDER, SUMS, maskwright

SHARED = """
seed=3 effort=full policy=recurrent trainer=auto tracking.experiment=a tracking.run_name=b
policy.hidden=8 policy.layers=1 policy.point_hidden=8 policy.key_size=4 policy.critic=detached policy.critic_hidden=8
policy.critic_layers=0 policy.recurrent=true policy.flat_grid_cells=16 policy.encoder=frozen_games:encoder
collect.episodes=9 collect.policy=policies/plain
bc.enabled=false bc.epochs=1 bc.batch_size=8 bc.lr=0.01 bc.held_out=0.2 bc.patience=2
ppo.total_steps=300_000 ppo.num_envs=8 ppo.num_steps=8 ppo.update_epochs=2 ppo.minibatch_size=16 ppo.sequence_length=4
ppo.lr=3e-4 ppo.critic_lr=1e-3 ppo.anneal_lr=false ppo.adam_beta1=0.5 ppo.gamma=0.9 ppo.gae_lambda=1 ppo.clip_coef=0.1
ppo.ent_coef=0.02 ppo.vf_coef=1 ppo.max_grad_norm=1 ppo.target_kl=0.1 ppo.normalise_returns=false ppo.critic_warmup=0.1
ppo.anchor_coef=0.1 ppo.anchor_until=0.5 ppo.clone_lr_scale=1 ppo.clone_lr_ramp=0 ppo.clone_temperature=1
ppo.validations=2 ppo.validation_episodes=4 ppo.init=policies/plain
ppo.opponents={latest:0.25,past:0.25,expert:0.25,random:0.25,pool_size:2,snapshot_every:1}
ppo.hindsight={enabled:false,every:10,batch_size:4,capacity:64,coef:0.1,ent_coef:0}
evaluation.episodes=4 evaluation.bound_episodes=1 evaluation.opponent=auto evaluation.greedy=false
trainer.accelerator=auto trainer.precision=auto trainer.compile=true trainer.threads=1 trainer.devices=2 trainer.nodes=2
multi_action={enabled:true,max_actions_per_step:3,min_actions_per_step:1,mode:two_stage,candidate_topP:null}
multi_action={dup_policy:no_repeat_point,stop_bias:1,penalty_k:0.1,sampler:sequential,pick_summary:true}
multi_action.curriculum={enabled:true,start:2,until:0.4} multi_action.entropy_weights={stop:1,point:0.5,type:0.5}
checks={steps:9,episode_steps:9,branch_steps:9,repeat_steps:9,shorten_steps:9,validator_calls:9,round_trips:9}
checks={invariant_states:9,instances:2,heuristic_mask:true,rejection_rate:0.05,deterministic:false}
mask_regression={lockstep_steps:9} mask_regression.migration=frozen_games:CHANGES
"""
OTHER_VALUES = """
effort=quick policy=default trainer=cpu policy.critic=shared collect.minari=ladder/expert-v0 evaluation.opponent=expert
trainer.accelerator=gpu trainer.precision=16-mixed ppo.resume=unfinished/checkpoint.ckpt
multi_action={mode:flat,dup_policy:no_repeat_type,sampler:gumbel,pick_summary:false}
"""
LAST_VALUES = """
effort=smoke policy.critic=separate collect.trajectories=trajectories evaluation.opponent=random +ppo.lr=3e-4
trainer.accelerator=cpu trainer.precision=bf16-mixed multi_action={enabled:false,dup_policy:both}
"""
OWN = """
env.action_names=[a,b,c,d] env.layout_version=2 env.exclusive=true env.frame_stack=2 env.normalise=false
env.max_episode_steps=9 env.expert=frozen_games:climber env.workers=auto env.timeout=9 env.kwargs.height=8
"""
CITY = """
env.months=2 env.max_picks=4 env.same_month=true env.max_debt=5000 env.central_critic=false env.reward=npv
env={reward_scale:100,reward_clip:4,debt_penalty_coef:0.2,size_bonus:true,pick_weight:0.9}
env.standing=[{agent:IND,type:S,slot:0}] env.hubs.industry={first_month:0,radius:6,growth:1}
env.types.L={requires:M,bonus:1} env.types.XL.requires=L
env.agents.IND={hub:industry,budget:20000,crosses_river:true,land_gain:0.2,river_premium:0.1,id_rank:1}
env.agents.IND.buildings.S={cost:800,revenue:190,running_cost:90,rent:-20,min_level:3}
env.agents.PARK={hub:campus,budget:12000,buildings:{L:{cost:500,revenue:90},XL:{cost:900,revenue:300,min_level:4}}}
env.agents.PARK.buildings.M={cost:400,revenue:80}
env.land={price_cost:10,price_sigma:15,river_halving_metres:100,zones:[{reach:20,cost:200,revenue:80}]}
env.generator={slots_per_hub:8,reach:10,hub_distance:[40,50],level_shares:[0.5,0.25,0.25]}
env.rent_transfer={enabled:true,payer:IND,receiver:EDU,rate:0.02,distance:9} env.spacing=5
env.solver={gap:0.01,nodes:10,tight_variables:500,max_variables:5000}
"""
MAHJONG = """
env={layout:211,training_phase:3,curriculum:true,hints:false,reward_scale:100}
env.rules={wall_reserve:2,big_win_wilds:1,minimum_payment:8,every_claim_doubles:false}
env.rules={payment_cap:200,all_capped_payment:200}
"""
BELIEF = """
env.belief={decay:0.9,known:0.4,confident:0.7,uncertainty:0.4,conflict_margin:0.2,effect_confidence:0.8}
env.belief={queries:false,macros:false,gate:false,hypergraph:null} +env.belief.macro_thresholds.shop_trade=0.6
env.rewards={success:9,progress:1,subgoal:1,precondition:1,conflict:1,failure:-1,step:-1,flat_query_charge:true}
env.query_weight={start:0.2,every:50,step:0.02,share:0.3} env.text={encoder:hashed,name_width:8}
env.grounding={source:both,model:reader,key_variable:READER_KEY,confidence:0.6,timeout:9,retries:1}
env={tasks:[NetHack],character:mon-hum-neu-mal,target_depth:2,max_steps:100,stride:6}
"""
SCIENCE = "env={tasks:[find-plant],simplifications:[teleportAction,openDoors],max_steps:9} env.text.encoder=hashed"
JOINT = """
env.members.scienceworld=null env.members.nethack={rows:6,demonstrations:2,episodes:3,lag:2} env.score=null
env.members.minihack.env.stride=6
"""
NO_SOLVER = {
    "gym": [*LADDER, *OWN.split()],
    "gym by id": ["experiment=gym", "env.id=gymnasium.envs:CartPole-v1", "env.workers=2"],
    "pettingzoo": ["experiment=pettingzoo", "env.id=classic/tictactoe_v3", "env.seats=team"],
    "city": ["experiment=city", *CITY.split()],
    "city_rules": ["experiment=city_rules", "env.reward=cash_flow"],
    "mahjong": ["experiment=mahjong", *MAHJONG.split()],
    "nethack": ["experiment=nethack", *BELIEF.split()],
    "minihack": ["experiment=minihack"],
    "scienceworld": ["experiment=scienceworld", *SCIENCE.split()],
    "joint": ["experiment=joint", *JOINT.split()],
    "minihack_keyboard": ["experiment=minihack_keyboard"],
}
EXTRAS = dict.fromkeys(("nethack", "minihack", "joint", "minihack_keyboard"), "minihack") | {
    "scienceworld": "scienceworld"
}


def plan(*overrides):
    return maskwright("plan", "solver=true", *overrides, "out_dir=planned")


@pytest.mark.parametrize("overrides", [SHARED, OTHER_VALUES, LAST_VALUES], ids=["keys", "values", "more values"])
def test_the_shared_keys(overrides, tmp_path):
    path = tmp_path / "baseline.json"
    assert maskwright("baseline", *SUMS, *overrides.split(), f"mask_regression.baseline={path}") == 0
    assert path.is_file()


@pytest.mark.parametrize("name", NO_SOLVER)
def test_an_experiments_keys(name, capsys, monkeypatch):
    if (name in EXTRAS and not find_spec(EXTRAS[name])) or (name == "scienceworld" and not shutil.which("java")):
        pytest.skip("needs its extra")
    monkeypatch.setenv("READER_KEY", "made-up")
    with socket.create_server(("127.0.0.1", 0)) as idle:  # nothing is played, so nothing is asked of it
        endpoint = f"env.grounding.endpoint=http://127.0.0.1:{idle.getsockname()[1]}/v1"
        assert plan(*NO_SOLVER[name], *([endpoint] if name == "nethack" else [])) == 2
    assert "cannot plan" in capsys.readouterr().err


def test_the_flat_city():
    assert plan("experiment=city_flat", "env.months=2", "env.reward=monthly") == 0


def test_an_unknown_key_would_show(capsys):
    for key in ("ppo.no_such_key=1", "env.no_such_key=1"):
        assert plan(*LADDER, key) == 2
        assert "cannot plan" not in capsys.readouterr().err


@pytest.mark.parametrize(
    "overrides",
    [
        "sweep=picks hydra/launcher=basic",
        "sweep=mode hydra/launcher=joblib hydra.launcher.n_jobs=2",
        "sweep=reward hydra/launcher=submitit_local",
        "sweep=layout hydra/launcher=submitit_slurm hydra.launcher.partition=a hydra.launcher.cpus_per_task=2 "
        "hydra.launcher.timeout_min=9 hydra.launcher.max_num_timeout=1",
        "sweep=cloning",
        "sweep=search hydra.sweeper.n_trials=4",
    ],
)
def test_a_shipped_sweep_gets_as_far_as_its_jobs_config(overrides, capsys):
    assert maskwright("run", *overrides.split(), "ppo.no_such_key=1", "out_dir=unswept") == 2
    assert "no_such_key" in capsys.readouterr().err


def test_hydras_flags_print_the_config(capsys):
    assert maskwright("run", "experiment=gym", "--cfg", "job", "--resolve") == 0
    assert yaml.safe_load(capsys.readouterr().out)["experiment"] == "gym"


@pytest.mark.parametrize(("experiment", "status"), [("city_flat", 0), ("mahjong", 2), ("pettingzoo", 2)])
def test_the_releases_own_conf_folder_composes(experiment, status, tmp_path, monkeypatch, capsys):
    with zipfile.ZipFile("project.zip") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path / "project")
    own = {"city_flat": ["env.months=2"], "mahjong": [], "pettingzoo": ["env.id=tictactoe_v3"]}
    assert plan(f"experiment={experiment}", *own[experiment]) == status
    assert not status or "cannot plan" in capsys.readouterr().err
