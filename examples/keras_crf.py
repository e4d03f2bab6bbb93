"""Train a BiLSTM-CRF tagger with Keras, on the back end that KERAS_BACKEND names."""

import keras
import numpy as np
from keras import layers
from tagged_text import UNKNOWN, command_line, load, number_labels, number_tokens, pad

from fastcrf.keras import CRFModel

BATCH_SIZE, LEARNING_RATE = 32, 0.005


def main() -> None:
    options = command_line(__doc__)
    train, test = load(options.train, options.test)
    token_ids, tag_ids = number_tokens(train), number_labels(train + test)

    keras.utils.set_random_seed(0)
    normal = keras.initializers.RandomNormal(stddev=1)  # which learns far sooner than the default
    network = keras.Sequential(
        [
            layers.Embedding(UNKNOWN + 1 + len(token_ids), 100, normal, mask_zero=True),
            layers.Bidirectional(layers.LSTM(128, return_sequences=True)),
            layers.Dense(len(tag_ids)),  # with no softmax
        ]
    )
    model = CRFModel(network)
    model.compile(keras.optimizers.Adam(LEARNING_RATE))
    model.fit(*pad(train, token_ids, tag_ids), BATCH_SIZE, options.epochs, verbose=2)

    tokens, tags = pad(test, token_ids, tag_ids)
    right = (model.predict(tokens, verbose=0) == tags)[tags >= 0]
    print(f"held-out accuracy: {np.mean(right):.2%} of {len(right):,} tokens")


if __name__ == "__main__":
    main()
