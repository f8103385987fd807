from dataclasses import replace

import numpy as np

from tests import toy
from tgbench.models.common.declaration import LinearHeadSettings
from tgbench.models.components.cross_validation import choose_svm, draw_folds

TASK = toy.create_task(LinearHeadSettings())


def test_folds_hold_out_near_duplicates_together_only_with_the_setting():
    texts = [f"{prefix}word{number} was here" for prefix in ("", "Re: ") for number in range(45)]
    task = replace(TASK, train=toy.create_documents(texts))

    def count_separated_pairs(**settings):
        return sum(np.sum(np.bincount(fold % 45) == 1) for fold in draw_folds(task, LinearHeadSettings(**settings)))

    assert count_separated_pairs(group_near_duplicates=True) == 0 < count_separated_pairs()


def test_many_classes_use_one_fold():
    assert [len(draw_folds(TASK, LinearHeadSettings(single_fold_above=limit))) for limit in (None, 3, 2)] == [5, 5, 1]


def test_class_weights_choose_c_by_macro_f1():
    labels = np.array([0] * 19 + [1])
    predictions = {1: [0] * 20, 2: [0] * 17 + [1] * 3}

    def choose_c(task):
        return choose_svm(lambda c: (np.eye(2)[predictions[c]], labels), [1, 2], task)[0]

    assert (choose_c(TASK), choose_c(replace(TASK, class_weights=np.array([1, 19])))) == (1, 2)
