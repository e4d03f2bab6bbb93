# The lists through which CRFsuite's model files reach their features.
#
#     chunk      tag, size, number of offsets, each list's offset in the file, lists
#     list       length, then the numbers of features
#     feature    kind, source, tag, float64 weight


def read_feature_lists(chunk, int64_t offset, records, uint32_t kind, uint32_t num_tags,
                       bounds, tags, weights):
    """Fill the last three from the chunk at `offset`, trusting nothing.

    `bounds` has room for each source's list, and the others for every record. Returns whether each
    list has rising tags.
    """
    cdef Buffers held = Buffers()
    cdef int64_t size = len(chunk), count = len(bounds) - 1, num_features = len(records) // 20
    cdef const uint8_t *base = <const uint8_t *> held.input(chunk, BYTE, 12)
    cdef const uint8_t *features = <const uint8_t *> held.input(records, BYTE, 0)
    cdef int64_t *edges = <int64_t *> held.output(bounds, INT64, 1)
    cdef uint16_t *tag_out = <uint16_t *> held.output(tags, UINT16, num_features)
    cdef uint64_t *weight_out = <uint64_t *> held.output(weights, FLOAT64, num_features)
    cdef int64_t source, at, i, number, previous, done = 0
    cdef const uint8_t *feature
    cdef bint rising = True

    if not count <= word_at(base + 8) <= size // 4 - 3:
        raise ValueError("there are too few or too many")
    edges[0] = 0
    for source in range(count):
        at, previous = word_at(base + 12 + 4 * source) - offset, -1
        if not 0 <= at <= size - 4:
            raise ValueError(f"list {source} starts out of bounds")
        if word_at(base + at) > min((size - at) // 4 - 1, num_features - done):
            raise ValueError(f"list {source} is too long")
        for i in range(word_at(base + at)):
            number = word_at(base + at + 4 + 4 * i)
            if number >= num_features:
                raise ValueError(f"list {source} names a feature that does not exist")
            feature = features + 20 * number
            if word_at(feature) != kind or word_at(feature + 4) != source:
                raise ValueError(f"list {source} names a feature that is not its own")
            if word_at(feature + 8) >= num_tags:
                raise ValueError(f"the label of feature {number} is out of range")
            rising &= word_at(feature + 8) > previous
            tag_out[done] = previous = word_at(feature + 8)
            weight_out[done] = word_at(feature + 12) | <uint64_t> word_at(feature + 16) << 32
            done += 1
        edges[source + 1] = done
    return rising
