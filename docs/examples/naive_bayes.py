"""Multinomial naive Bayes on counts of the cleaned words."""

import json

import numpy as np
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from tgbench.models.common.base import Model
from tgbench.models.common.declaration import Card, ModelSettings


class Settings(ModelSettings):
    smoothing: float = 0.5


CARD = Card(title="Naive Bayes", summary="Multinomial naive Bayes on word counts", settings=Settings, cost=0.01)


class Classifier(Model):
    def fit(self, task):
        counter = CountVectorizer(analyzer=list)
        bayes = MultinomialNB(alpha=self.settings.smoothing).fit(counter.fit_transform(task.train.words), task.labels)
        self.state = {
            "words": counter.get_feature_names_out().tolist(),
            "weight": bayes.feature_log_prob_.T.tolist(),
            "bias": bayes.class_log_prior_.tolist(),
        }

    def predict_proba(self, documents):
        counts = CountVectorizer(analyzer=list, vocabulary=self.state["words"]).transform(documents.words)
        return softmax(counts @ np.array(self.state["weight"]) + self.state["bias"], axis=1)

    def save(self, directory):
        (directory / "bayes.json").write_text(json.dumps(self.state))

    def load(self, directory):
        self.state = json.loads((directory / "bayes.json").read_text())
