"""A WordNet of a few senses, in WordNet's file format."""

SENSES = {
    "noun": [["rain", "rainfall"], ["rain", "heavy_shower"], ["goal", "aim"], ["match", "game"]],
    "verb": [["rain", "pour"], ["match", "equal"], ["match", "pair"]],
    "adj": [],
    "adv": [],
}


def write_wordnet(directory):
    directory.mkdir()
    (directory / "lexnames").write_text("00 all 1\n")
    for part_of_speech, senses in SENSES.items():
        tag, data, offsets = part_of_speech[0], "", {}
        for words in senses:
            for word in words:
                offsets.setdefault(word, []).append(f"{len(data):08}")
            data += f"{len(data):08} 00 {tag} {len(words):02x} {' 0 '.join(words)} 0 000 | a gloss\n"
        index = [
            f"{word} {tag} {len(word_offsets)} 0 {len(word_offsets)} 0 {' '.join(word_offsets)}\n"
            for word, word_offsets in offsets.items()
        ]
        (directory / f"data.{part_of_speech}").write_text(data)
        (directory / f"index.{part_of_speech}").write_text("".join(index))
        (directory / f"{part_of_speech}.exc").touch()
    return directory
