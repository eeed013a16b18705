"""Seeded prose that never repeats a long run, so that no cache or drafter gains from it by accident."""

import random
import re

LONGEST_REPEAT = 5  # words
# Texts are sized without a tokenizer, so every server and every model gets the same bytes. The words are common
# ones, which most vocabularies hold whole; this ratio is SmolLM2's.
TOKENS_PER_PIECE = 1.02

_WORDS = {
    "name": "Anna Ben Clara David Emma Frank Grace Henry Ivan Julia Karl Laura Martin Nora Oliver Paul Rose Simon "
    "Thomas Victor Walter Alice Hugh Ruth",
    "person": "captain farmer doctor teacher merchant soldier painter driver judge priest hunter cook guard sailor "
    "student stranger widow clerk nurse pilot mayor neighbor cousin engineer poet messenger shepherd builder",
    "thing": "letter map key lamp rope coat basket knife ring book bottle box clock blanket ladder mirror coin "
    "drum flag hammer candle bell chain wheel shield pipe bowl net saddle ticket compass barrel brush needle",
    "place": "harbor bridge market tower kitchen garden station mill valley forest library school field river "
    "chapel cellar square island road camp gate hall shore farm cave village workshop castle lake orchard",
    "quality": "old narrow heavy broken quiet bright cold empty small dark wet strange plain green dusty long "
    "golden rough pale crowded distant hidden famous ruined clean yellow ancient simple frozen blue",
    "mood": "tired angry cheerful nervous patient proud curious hungry careful bitter calm eager lonely honest "
    "restless silent doubtful grateful stubborn gentle",
    "handled": "carried found dropped sold repaired borrowed buried painted lifted examined wrapped stole "
    "cleaned lost bought hid weighed pulled marked kept returned covered measured traded",
    "handle": "carry find sell repair borrow bury paint lift examine wrap steal clean buy hide weigh keep return "
    "cover measure trade",
    "went": "walked ran hurried wandered rode climbed crept marched drifted turned moved traveled slipped rushed",
    "said": "said replied whispered shouted admitted insisted explained warned added answered",
    "met": "followed thanked warned watched questioned helped blamed visited paid avoided trusted called",
    "how": "slowly quickly quietly carefully suddenly gladly finally secretly calmly proudly easily briefly",
    "towards": "toward past through into around beyond across behind",
    "at": "near behind beside outside inside below above at",
    "time": "dawn noon midnight sunset breakfast dinner winter spring autumn harvest Monday Friday Sunday dark",
    "weather": "rain snow wind fog smoke thunder frost dust heat mist",
    "number": "two three four five six seven eight nine ten twelve twenty forty",
    "span": "days weeks hours years months nights minutes summers",
}
_CHOICES = {kind: words.split() for kind, words in _WORDS.items()}

_SENTENCES = (
    "{name} {handled} the {quality} {thing} and {went} {towards} the {place}.",
    "Before {time}, the {mood} {person} {how} {handled} every {thing} {at} the {place}.",
    '"We should {handle} that {thing} by {time}," {name} {said}.',
    "For {number} {span} the {weather} hung over the {quality} {place}, and {name} grew {mood}.",
    "Nobody {at} the {place} knew why {name} had {met} the {person}.",
    "The {person} {went} {towards} the {place} while {name} {how} {handled} her {thing}.",
    '"Did the {person} {handle} your {quality} {thing}?" asked {name}, who seemed {mood}.',
    "When the {weather} cleared, {name} {met} some {mood} {person} from the {place}.",
    "{name} was too {mood} to {handle} his {thing}, so {name} {handled} it instead.",
    "One {quality} {thing} lay {at} the {place}, where the {person} had left it {number} {span} ago.",
    "Although the {place} looked {quality}, they {went} on {how} until {time}.",
    "{name} {said} that no {person} would {handle} such {quality} things in the {weather}.",
    "After {time} both {name} and the {person} {went} back, {mood} but unhurt.",
    "It took {number} {span} to {handle} the {thing}, and the {person} {met} nobody meanwhile.",
    '"My {thing} is {at} the {place}," the {mood} {person} {said} {how}.',
    "If {name} could {handle} another {thing}, perhaps the {quality} {place} would open by {time}.",
    "Neither {weather} nor {weather} stopped the {person}, whose {thing} was {quality} by then.",
    "Later {name} {met} {name}, {handled} their {thing}, and {went} home.",
)


def estimate_tokens(text: str) -> float:
    return len(re.findall(r"\w+|[^\w\s]+|\n", text)) * TOKENS_PER_PIECE


class Writer:
    """Writes passages. No run of more than LONGEST_REPEAT words comes twice in all that one writer writes."""

    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed)
        self._runs: set[tuple[str, ...]] = set()
        self._last_words: list[str] = []
        self._owed = 0.0

    def passage(self, tokens: int, label: str = "") -> str:
        """A line of whole sentences. What it runs over or short is taken from the next, so totals come out right."""
        self._owed += tokens - estimate_tokens(label + "\n")
        sentences = [label] if label else []
        while self._owed > 8:  # half a sentence
            sentences.append(self._new_sentence())
            self._owed -= estimate_tokens(sentences[-1])
        return " ".join(sentences) + "\n"

    def _new_sentence(self) -> str:
        size = LONGEST_REPEAT + 1
        while True:
            pattern = self._random.choice(_SENTENCES)
            sentence = re.sub(r"\{(\w+)\}", lambda slot: self._random.choice(_CHOICES[slot[1]]), pattern)
            words = self._last_words + re.findall(r"\w+", sentence.lower())
            runs = {tuple(words[start : start + size]) for start in range(len(words) - size + 1)}
            if runs.isdisjoint(self._runs):
                self._runs |= runs
                self._last_words = words[-LONGEST_REPEAT:]
                return sentence
