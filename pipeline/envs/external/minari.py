"""Episodes from and to Minari datasets. Only local ones are read."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import NO_PICK, unpack
from pipeline.envs.contract import Environment
from pipeline.envs.external.adapter import ExternalEnvironment
from pipeline.envs.external.array_checks import finite, shaped
from pipeline.envs.external.blueprint import Blueprint
from pipeline.envs.external.codec import Codec
from pipeline.envs.external.flat_actions import FlatActions
from pipeline.envs.external.mask_sources import USUAL
from pipeline.envs.external.pick_actions import PickActions
from pipeline.envs.external.spaces import MASK_KEY, walk
from pipeline.errors import InputError
from pipeline.files import replacing
from pipeline.settings import require

DATA = "data"


@dataclass(frozen=True)
class Episode:
    """N steps of one player.

    timesteps  N + 1 rows; the last is the final observation, in which nothing is legal
    picks      int64 [N, K, 2]
    rewards    float64 [N]
    """

    timesteps: TimeStep
    picks: np.ndarray
    rewards: np.ndarray
    terminated: bool
    seed: int | None = None


def dataset_folder(dataset: str | Path) -> Path:
    """The `data` folder of a dataset that is given by its folder or by its id."""
    _require_minari()
    from minari.storage import get_dataset_path

    folder = Path(dataset) if Path(dataset).is_dir() else get_dataset_path(str(dataset))
    folder = folder / DATA if (folder / DATA).is_dir() else folder
    require(
        (folder / "metadata.json").is_file(),
        f"there is no Minari dataset at {folder}. Nothing is downloaded: give a local dataset's id or folder",
    )
    return folder


def read_minari(dataset: str | Path, environment: Environment) -> Iterator[Episode]:
    """The episodes of a local Minari dataset, given by its id or folder.

    The dataset is opened and matched to the environment at once, and its episodes are read as needed.
    """
    blueprint = _blueprint(environment)
    opened = _open(dataset_folder(dataset))
    expected = _action_space(blueprint)
    require(
        opened.action_space == expected,
        f"{dataset} has the action space {opened.action_space}, but {blueprint.spec.name} needs {expected}",
    )
    return _episodes(opened, blueprint, str(dataset))


def write_minari(
    episodes: Iterable[Episode], environment: Environment, dataset_id: str, root: Path | None = None
) -> Path:
    """Write episodes as a Minari dataset under `root`, or in Minari's own folder.

    Returns the dataset's folder. An existing dataset is never overwritten.
    """
    blueprint = _blueprint(environment)
    _require_minari()
    import minari
    from minari.dataset.minari_dataset import DATASET_ID_RE
    from minari.dataset.minari_storage import MinariStorage
    from minari.storage import get_dataset_path

    match = DATASET_ID_RE.fullmatch(dataset_id)
    require(match and match["version"], f"a dataset id looks like name-v0 or group/name-v0, got {dataset_id!r}")
    folder = get_dataset_path(dataset_id) if root is None else root / dataset_id
    require(not folder.exists(), f"the dataset {folder} exists already: remove it or raise the id's version")
    with replacing(folder) as draft:
        draft.mkdir()
        storage = MinariStorage.new(
            draft / DATA, blueprint.observation_space, _action_space(blueprint), jpeg_encoding=False
        )
        storage.update_metadata({"dataset_id": dataset_id, "minari_version": minari.__version__})
        storage.update_episodes(_buffer(episode, blueprint) for episode in episodes)
    return folder


def _require_minari() -> None:
    try:
        import h5py  # noqa: F401
        import minari  # noqa: F401
    except ImportError as error:
        raise InputError(f'Minari datasets need the minari extra: pip install "maskwright[minari]" ({error})') from None


def _blueprint(environment: Environment) -> Blueprint:
    name = environment.spec.name
    if not isinstance(environment, ExternalEnvironment) or len(environment.spec.seats) > 1:
        raise InputError(f"Minari datasets go with experiment=gym and one player, which {name} is not")
    require(not environment.spec.actions.refined, f"a Minari dataset cannot hold the refine callback of {name}")
    return environment.blueprint


def _action_space(blueprint: Blueprint) -> Space[Any]:
    """Minari knows no `PickSpace`, so picks are stored in their padded array form."""
    actions = blueprint.codec.actions
    if isinstance(actions, FlatActions):
        return blueprint.action_space
    return spaces.Box(NO_PICK, np.iinfo(np.int32).max, (actions.max_picks, 2), np.int64)


def _open(folder: Path) -> Any:
    from minari import MinariDataset
    from minari.dataset.minari_storage import MinariStorage

    try:
        # Without its spaces, Minari would import and run whatever entry point the dataset names.
        if not {"observation_space", "action_space"} <= MinariStorage.read_raw_metadata(folder).keys():
            raise ValueError("its metadata holds no spaces")
        return MinariDataset(folder)
    except Exception as error:
        raise InputError(f"cannot read the Minari dataset at {folder}: {error}") from error


def _episodes(dataset: Any, blueprint: Blueprint, name: str) -> Iterator[Episode]:
    done = 0
    try:
        records = dataset.storage.get_episode_metadata(dataset.episode_indices)
        for stored, record in zip(dataset.iterate_episodes(), records, strict=True):
            yield _episode(stored, blueprint, record.get("seed"))
            done += 1
    except (OSError, LookupError, ValueError) as error:
        raise InputError(f"{name}, episode {done}: {error}") from error


def _episode(stored: Any, blueprint: Blueprint, seed: int | None) -> Episode:
    codec = _stored_codec(blueprint)
    steps = len(stored.rewards)
    require(steps, "it has no steps")
    masks = _masks(stored, blueprint, steps)
    frames = codec.frames()
    timesteps = []
    picks = []
    for step, mask in enumerate(masks):
        try:
            timesteps.append(codec.timestep(_at(stored.observations, step), mask, frames=frames))
            if step < steps:
                action = _at(stored.actions, step)
                picks.append(codec.picks(unpack(action) if isinstance(codec.actions, PickActions) else action))
        except InputError as error:
            raise InputError(f"step {step}: {error}") from None
    timesteps[-1] = replace(
        timesteps[-1],
        action_mask=replace(timesteps[-1].action_mask, legal=np.zeros_like(timesteps[-1].action_mask.legal)),
    )
    rewards = shaped(finite(stored.rewards, "the reward"), (steps,), "the reward").astype(np.float64)
    return Episode(TimeStep.concat(timesteps), np.stack(picks), rewards, bool(stored.terminations[-1]), seed)


def _stored_codec(blueprint: Blueprint) -> Codec:
    """Lists of legal actions vary in length, which a dataset cannot hold, so it holds plain masks for them."""
    codec = blueprint.codec
    if isinstance(codec.actions, FlatActions) and codec.actions.mask_form == "indices":
        require(not blueprint.mask_path, "a Minari dataset cannot hold a list of legal actions in its observations")
        return replace(codec, actions=replace(codec.actions, mask_form="plain"))
    return codec


def _masks(stored: Any, blueprint: Blueprint, steps: int) -> list[Any]:
    """One for each observation. Entry 0 comes from `reset`, so entry i belongs to action i."""
    holders = {"obs": stored.observations, "info": stored.infos}
    places = [(source.place, source.path) for source in (blueprint.mask_source, *USUAL) if source]
    found = (_lookup(holders[place], path) for place, path in places if place in holders)
    masks = (
        next((each for each in found if each is not None), None)
        if blueprint.codec.masked or blueprint.other_sources
        else None
    )
    if masks is None:
        require(
            not blueprint.codec.masked,
            f'it has no masks. Record them as info["{MASK_KEY}"], with DataCollector(record_infos=True)',
        )
        return [None] * (steps + 1)
    column = masks
    while isinstance(column, Mapping | tuple):
        column = next(iter(column.values() if isinstance(column, Mapping) else column))
    require(len(column) == steps + 1, f"{steps} actions need {steps + 1} masks, with reset's, got {len(column)}")
    return [_at(masks, step) for step in range(steps + 1)]


def _lookup(columns: Any, path: tuple[Any, ...]) -> Any:
    try:
        for key in path:
            columns = columns[key] if isinstance(columns, Mapping | tuple) else None
    except (LookupError, TypeError):
        return None
    return columns


def _at(columns: Any, step: int) -> Any:
    """One step of arrays that lie in dicts and tuples. HDF5 gives back a tuple in infos as a dict."""
    if isinstance(columns, Mapping):
        if "_index_0" in columns:
            return tuple(_at(columns[f"_index_{index}"], step) for index in range(len(columns)))
        return {key: _at(column, step) for key, column in columns.items()}
    return tuple(_at(column, step) for column in columns) if isinstance(columns, tuple) else columns[step]


def _columns(values: Sequence[Any]) -> Any:
    """The inverse of `_at` for every step."""
    if isinstance(values[0], dict):
        return {key: _columns([value[key] for value in values]) for key in values[0]}
    return tuple(map(_columns, zip(*values, strict=True))) if isinstance(values[0], tuple) else np.stack(values)


def _buffer(episode: Episode, blueprint: Blueprint) -> Any:
    from minari.data_collector import EpisodeBuffer

    codec = _stored_codec(blueprint)
    timesteps = episode.timesteps
    steps = len(episode.picks)
    require(
        steps and len(timesteps.seat) == steps + 1 and len(episode.rewards) == steps,
        f"an episode needs at least one step, a reward for each, and one more observation than steps: "
        f"got {steps} steps, {len(episode.rewards)} rewards and {len(timesteps.seat)} observations",
    )
    latest = codec.latest(timesteps.observation.features)
    leaves = zip(codec.features.leaves, codec.features.spans, strict=True)
    observations = {leaf.path: leaf.decode(latest[:, span]) for leaf, span in leaves}
    masks: Any
    if isinstance(codec.actions, PickActions):
        masks = codec.actions.write(timesteps.action_mask, timesteps.observation.points)
        actions = np.stack([codec.picks(unpack(picks)) for picks in episode.picks])
    else:
        legal = timesteps.action_mask.legal[:, 0]
        masks = (~legal if codec.actions.mask_form == "inverted" else legal).astype(np.int8)
        actions = _columns(codec.actions.actions(episode.picks))
    observations = _with_masks(blueprint.observation_space, observations, masks, blueprint)
    last = np.arange(steps) == steps - 1
    return EpisodeBuffer(
        seed=episode.seed,
        observations=observations,
        actions=actions,
        rewards=episode.rewards.tolist(),
        terminations=(last & episode.terminated).tolist(),
        truncations=(last & (not episode.terminated)).tolist(),
        infos={MASK_KEY: masks},
    )


def _with_masks(space: Any, features: Any, masks: Any, blueprint: Blueprint, path: tuple[Any, ...] = ()) -> Any:
    """Observations as the space declares them: the decoded `features`, with the masks put back in."""
    if path and path in ((MASK_KEY,), blueprint.mask_path):
        return _in_space(masks, space, blueprint)
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return features[path]
    keys: Any = space.spaces if isinstance(space, spaces.Dict) else range(len(space))
    parts = {key: _with_masks(space[key], features, masks, blueprint, (*path, key)) for key in keys}
    return parts if isinstance(space, spaces.Dict) else tuple(parts.values())


def _in_space(masks: np.ndarray, space: Any, blueprint: Blueprint) -> Any:
    """Flat masks, [N + 1, T], in the form that the observation space gives them."""
    actions = blueprint.codec.actions
    declared = sum(math.prod(part.shape or ()) for _, part in walk(space))
    if isinstance(actions, FlatActions) and not actions.parts and 2 * declared == actions.size and actions.has_bits:
        may_be_off = masks[:, 0::2]
        may_be_on = masks[:, 1::2]
        masks = may_be_on if actions.mask_form == "may_set" else may_be_on * (1 + may_be_off)
    require(declared == masks.shape[1], f"the masks cannot be stored in the observation's space for them, {space}")
    return _split(masks, space, blueprint.action_space)


def _split(masks: np.ndarray, space: Any, action_space: Any) -> Any:
    """A dict of masks is laid out in the order of the action space's keys, which may not be its own."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return masks.reshape(-1, *space.shape).astype(space.dtype)
    mirrored = type(space) is type(action_space) and len(space) == len(action_space)
    ordered = action_space if mirrored else space
    keys: list[Any] = list(ordered.spaces if isinstance(ordered, spaces.Dict) else range(len(ordered)))
    ends = np.cumsum([spaces.flatdim(space[key]) for key in keys])
    columns = zip(keys, np.split(masks, ends[:-1], axis=1), strict=True)
    parts = {key: _split(own, space[key], action_space[key] if mirrored else None) for key, own in columns}
    return parts if isinstance(space, spaces.Dict) else tuple(parts.values())
