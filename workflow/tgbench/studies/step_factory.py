"""Creating the steps that a config specifies. Those that several runs share are created once."""

from functools import cache, cached_property
from pathlib import Path
from typing import Any

from tgbench.corpus.protocol import SplitProtocol
from tgbench.errors import InputError, create_unknown_name_error
from tgbench.models.common import registry
from tgbench.models.common.declaration import SENTENCE_ENCODER, ModelSettings, SentenceSettings
from tgbench.steps.base import LocalInput, Step
from tgbench.steps.corpus import (
    AugmentedTexts,
    Corpus,
    CorpusVectors,
    Dependencies,
    Embeddings,
    FilteredWords,
    Split,
    Tokens,
    UserCorpus,
)
from tgbench.steps.pins import NO_PINS, PinStore
from tgbench.steps.resolution import (
    DEFAULT_PARSER_LABEL,
    get_downloads,
    resolve_data_file,
    resolve_encoder,
    resolve_nltk_resource,
    resolve_parser,
    resolve_vectors,
)
from tgbench.steps.resources import Vectors
from tgbench.steps.runs import Run
from tgbench.steps.tags import TaggedDependencies
from tgbench.studies import costs
from tgbench.studies.cell import Cell
from tgbench.studies.config import Config
from tgbench.studies.dataset import Dataset
from tgbench.studies.study import Study, Variant


class StepFactory:
    """Creates the steps of one config.

    Args:
        config: The config.
        pins: Where hub commits and local vectors are pinned.
        download_root: The directory below which datasets with a URL are saved.
    """

    def __init__(self, config: Config, pins: PinStore = NO_PINS, download_root: Path = Path()) -> None:
        self.config, self.pins, self.download_root = config, pins, download_root
        self._corpora: dict[str, Corpus] = {}
        self._splits: dict[tuple[str, SplitProtocol, int], Split] = {}
        self._resolve_encoder, self._choose_encoder = cache(resolve_encoder), cache(_choose_encoder)

    @cached_property
    def vectors(self) -> Vectors:
        return resolve_vectors(self.config.vectors, self.pins)

    def get_encoder(self, model: str, corpus: Corpus, row_encoder: str | None = None) -> Step:
        """Return the encoder of `model`: `row_encoder` if it is set, and otherwise the config's.

        `auto` is the model's default, unless `corpus` is a user's and needs a multilingual encoder.
        """
        name = row_encoder or self.config.encoder
        if name == "auto":
            chosen_name = self._choose_encoder(corpus) if isinstance(corpus, UserCorpus) else SENTENCE_ENCODER
            name = registry.get_card(model).encoder if chosen_name == SENTENCE_ENCODER else chosen_name
        return self._resolve_encoder(name, self.pins)

    @cached_property
    def parser(self) -> Step:
        if not self.config.parser:
            raise InputError("`parser` is off, but a model needs parses. Set it, or set the model's `syntax` to false.")
        return resolve_parser(self.config.parser)

    @cached_property
    def stop_words(self) -> Step:
        if not self.config.stop_words:
            raise InputError("`stop_words` is off, but a dataset drops stop words. Set it to `nltk` or a file.")
        return resolve_nltk_resource("stop_words", self.config.stop_words)

    @cached_property
    def wordnet(self) -> Step | None:
        return resolve_nltk_resource("wordnet", self.config.wordnet) if self.config.wordnet else None

    def get_corpus(self, dataset: Dataset) -> Corpus:
        """Return the corpus step of `dataset`, creating it on the first call."""
        if dataset.name not in self._corpora:
            if dataset.path:
                paths = filter(None, [dataset.path, dataset.test_path, dataset.validation_path, dataset.label_path])
                files = tuple(resolve_data_file(f"datasets.{dataset.name}", path, self.download_root) for path in paths)
                columns = (dataset.text, dataset.label, *([dataset.split_column] if dataset.split_column else []))
                formats = "".join(file.location.suffix.lower() for file in files)
                class_names = tuple((dataset.class_names or {}).items())
                corpus: Corpus = UserCorpus(
                    dataset.name,
                    files,
                    formats,
                    dataset.rows_per_class,
                    columns,
                    dataset.layout,
                    class_names,
                    last_file="validation" if dataset.validation_path else "labels" if dataset.label_path else None,
                    keep_validation=any(split.validation == "shipped" for split in dataset.splits.values()) or None,
                )
            else:
                source = str(dataset.source)
                corpus = Corpus(source, get_downloads(source), source, dataset.rows_per_class)
            self._corpora[dataset.name] = corpus
        return self._corpora[dataset.name]

    def get_split(self, dataset: Dataset, name: str, seed: int, overrides: dict[str, Any]) -> Split:
        """Return the split `name` of `dataset` at `seed`, with `overrides` applied to its protocol."""
        if name not in dataset.splits:
            raise create_unknown_name_error(f"split of {dataset.name}:", name, dataset.splits)
        protocol = SplitProtocol.parse(dataset.splits[name].model_dump() | overrides, f"{dataset.name}.splits.{name}")
        split = Split(f"{dataset.name}-seed{seed}", self.get_corpus(dataset), protocol, seed)
        return self._splits.setdefault((dataset.name, protocol, seed), split)

    def create_filtered_words(self, dataset: Dataset, split: Split | None) -> FilteredWords:
        """Return the filtered words of `dataset`. If `split` is None, words are counted over the whole corpus."""
        corpus, cleaning = self.get_corpus(dataset), dataset.cleaning
        # Among a few texts nearly every word is rare, and an inductive model may not count the test texts.
        min_count = 1 if split and split.protocol.labels_per_class else cleaning.min_count
        return FilteredWords(
            corpus.label,
            Tokens(corpus.label, corpus, cleaning.tokeniser),
            self.stop_words if cleaning.drop_stop_words else None,
            min_count,
            split if cleaning.count_on == "training" and min_count > 1 else None,
        )

    def get_overrides(self, study: Study, model: str) -> dict[str, Any]:
        """Return the config's and the study's settings for `model`, parsed: --config gives nested numbers as text."""
        overrides = self.config.settings.get(model, {}) | _filter_supported_settings(model, study.settings)
        parsed = registry.get_card(model).settings.parse(overrides, f"settings.{model}").model_dump(mode="json")
        return {key: parsed[key] for key in overrides}

    def resolve_settings(
        self, study: Study, dataset: Dataset, model: str, variant: Variant, location: str
    ) -> ModelSettings:
        """Return the settings of `model`: the dataset's, overridden by the config's, the study's and the variant's.

        An invalid value raises an `InputError` that starts with `location`.
        """
        values = _filter_supported_settings(model, dataset.settings) | self.get_overrides(study, model)
        values |= variant.settings
        if _get_variant_encoder(model, variant):
            del values["encoder"]
        settings = registry.get_card(model).settings.parse(values, location)
        # A key that is not under the model's name applies only where it has an effect.
        given = dataset.settings.get(model, {}) | self.config.settings.get(model, {}) | study.settings.get(model, {})
        try:
            settings.check_ignored_keys(given | variant.settings)
        except InputError as error:
            raise InputError(f"{location}: {error}") from None
        return settings

    def create_cell(self, name: str, study: Study, dataset: Dataset, model: str, variant: Variant, seed: int) -> Cell:
        """Return the result of `create_run` as a cell of the study with the key `name`."""
        run, overrides = self.create_run(study, dataset, model, variant, seed), self.get_overrides(study, model)
        if dataset_overrides := dataset.get_overrides():
            overrides[dataset.name] = dataset_overrides
        if run.copies and not run.copies.wordnet:
            overrides["wordnet"] = None
        if isinstance(run.words.stop_words, LocalInput):
            overrides["stop_words"] = run.words.stop_words.label
        if run.dependencies and run.dependencies.parser.label != DEFAULT_PARSER_LABEL:
            overrides["parser"] = run.dependencies.parser.label
        return Cell(name, variant.name, overrides, run)

    def create_run(
        self, study: Study, dataset: Dataset, model: str, variant: Variant, seed: int, is_trial: bool = False
    ) -> Run:
        """Return the run of one row of `study` on `dataset` at `seed`. With `is_trial` it has validation rows."""
        card = registry.get_card(model)
        settings = self.resolve_settings(study, dataset, model, variant, f"settings.{model}")
        needs_validation = is_trial or settings.validation == "needed"
        split = self.get_split(dataset, study.split, seed, variant.split)
        if split.protocol.folds and not needs_validation:
            # Cross-validation estimates a final fit, in which such a model trains on every label.
            split = self.get_split(dataset, study.split, seed, variant.split | {"validation": 0})
        if needs_validation and not split.protocol.has_validation_part:
            subject = f"Tuning {model}" if is_trial else model
            raise InputError(
                f"{subject} needs validation labels, and the split {study.split!r} of {dataset.name} has none."
            )
        corpus = split.corpus
        variant_encoder, needs_encoder = (
            _get_variant_encoder(model, variant),
            settings.needs & {"encoder", "embeddings"},
        )
        if variant_encoder and not needs_encoder:
            raise InputError(f"The variant {variant.name!r} names an `encoder`, but {model} uses none.")
        row_encoder = variant_encoder or study.get_row_encoder(model, variant.name)
        encoder = self.get_encoder(model, corpus, row_encoder) if needs_encoder else None
        second_encoder = None
        if settings.second_encoder:
            second_encoder = self._resolve_encoder(settings.second_encoder, self.pins, f"The second encoder of {model}")
        embeddings = dependencies = None
        if encoder and "embeddings" in settings.needs:
            max_tokens = getattr(settings, "max_tokens", SentenceSettings().max_tokens)
            window_tokens = getattr(settings, "window_tokens", None)
            embeddings = Embeddings(
                corpus.label,
                corpus,
                encoder,
                max_tokens,
                window_tokens,
                costs.estimate_embedding_cost(dataset, corpus, encoder, max_tokens),
                getattr(settings, "embedding_precision", None),
            )
        if settings.needs & {"dependencies", "tags"}:
            tokeniser = dataset.cleaning.tokeniser
            step_type = TaggedDependencies if "tags" in settings.needs else Dependencies
            dependencies = step_type(
                corpus.label,
                corpus,
                self.parser,
                tokeniser,
                costs.estimate_parsing_cost(dataset, corpus),
            )
        words = self.create_filtered_words(dataset, None if settings.test_text == "in_training" else split)
        vectors: Step | None = None
        if "vectors" in settings.needs:
            # A user's model may look up words that are not in the corpus.
            is_built_in = model in registry.BUILT_IN_MODELS
            vectors = CorpusVectors(self.vectors.label, self.vectors, words.tokens) if is_built_in else self.vectors
        return Run(
            label=dataset.name,
            model=model,
            settings=settings,
            split=split,
            words=words,
            vectors=vectors,
            encoder=encoder,
            embeddings=embeddings,
            dependencies=dependencies,
            copies=AugmentedTexts(split.label, split, self.wordnet) if "copies" in settings.needs else None,
            timed_on=self.config.device if study.shows == "epoch_time" else None,
            cost=costs.estimate_run_cost(card, settings, dataset, split, second_encoder or encoder),
            second_encoder=second_encoder,
        )


def _get_variant_encoder(model: str, variant: Variant) -> str | None:
    """Return the variant's own `encoder`, unless that is the name of a setting of a user's model."""
    if "encoder" not in variant.settings or "encoder" in registry.get_card(model).settings.model_fields:
        return None
    name = variant.settings["encoder"]
    if not name or not isinstance(name, str):
        raise InputError(f"variants.{model}.{variant.series}.encoder: expected a hub name or a path, got {name!r}.")
    return name


def _choose_encoder(corpus: UserCorpus) -> str:
    from tgbench.models.common.encoder_choice import choose_encoder

    return choose_encoder(corpus.read_files([file.path for file in corpus.files])["text"].tolist())


def _filter_supported_settings(model: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Return the `settings` that `model` has, and those given under its name."""
    fields = registry.get_card(model).settings.model_fields
    return {key: value for key, value in settings.items() if key in fields} | settings.get(model, {})
