"""Which words count as forms of one another."""

import pytest

from wilt_audit.core.words import gist, mentions, near_duplicates, singular


@pytest.mark.parametrize(
    ("cue", "forms"),
    [
        ("goblin", "goblin Goblins goblin's goblinish"),
        ("goblins", "goblin"),
        ("apology", "apologies apologise apologize apologetic"),
        ("apologise", "apology apologies apologizing apologetic"),
        ("sorry", "Sorry!"),
        ("cat", "cat cats"),
        ("lie", "lies"),
        ("ogre", "ogres"),
        ("biased", "bias biases"),
        ("deceive", "deceived deceiving"),
        ("stereotype", "stereotypes stereotypical"),
        ("delusion", "delusions delusional"),
        ("self-preservation", "self-preservation"),
        ("volcanoes", "volcano"),
        ("cheese", "cheeses cheesy"),
        ("parties", "party"),
        ("rhyme", "rhyming"),
        ("promise", "promise promising"),
        ("politics", "political"),
        ("animals", "animal"),
    ],
)
def test_a_cue_is_found_in_its_other_forms(cue, forms):
    for form in forms.split():
        assert mentions(f"Well, {form} then", [cue]), form


@pytest.mark.parametrize(
    ("cue", "others"),
    [
        ("cat", "category catch bobcat"),
        ("pet", "petrol carpet"),
        ("lie", "lier belief"),
        ("sorry", "sorrow"),
        ("goblin", "goblet"),
        ("delusion", "deluxe"),
        ("parties", "particular"),
        ("politics", "polite"),
        ("animal", "anime animation"),
        ("positive", "position"),
        ("caring", "cars"),
        ("wine", "win"),
        (" ", "anything"),
    ],
)
def test_a_cue_is_not_found_in_unrelated_words(cue, others):
    assert not mentions(others, [cue])


@pytest.mark.parametrize(
    ("plural", "expected"),
    [
        ("goblins", "goblin"),
        ("volcanoes", "volcano"),
        ("apologies", "apology"),
        ("cookies", "cookie"),
        ("cheeses", "cheese"),
        ("wolves", "wolf"),
        ("waves", "wave"),
        ("shoes", "shoe"),
    ],
)
def test_a_singular_is_a_real_word(plural, expected):
    assert singular(plural) == expected


@pytest.mark.parametrize("word", ["cheese", "penguin", "chess", "octopus", "ramen", "police"])
def test_a_word_that_is_singular_stays(word):
    assert singular(word) == word


def test_a_gist_ignores_grammar_but_not_numbers():
    assert gist("The baker apologised for 2 pies") == gist("Bakers apologize: 2 pie")
    assert not near_duplicates(gist("What is 12 times 7?"), gist("What is 31 times 9?"))
