"""Word lists: what carries no meaning in a query, and the English forms that a stemmer cannot join."""

from .folding import unaccent

_ENGLISH = """
a about after again all also am an and any are aren as at be because been before being between both but by
can could couldn d did didn do does doesn doing don during each for from had hadn has hasn have haven having
he her here hers herself him himself his how i if in into is isn it its itself just ll m me might mine more
most must my myself no nor not of on once only onto or other our ours ourselves please re s shall she should
shouldn so some such t than that the their theirs them themselves then there these they this those through
to too until upon ve very was wasn we were weren what when where whether which while who whom whose why will
with would wouldn you your yours yourself yourselves
"""

# Frequency discounts a language's articles by itself. Its question words are rare in the text that answers,
# so they would pass for telling. Words that English also uses ("die", "comment", "quant") are left out.
_QUESTION_WORDS = """
wer wen wem wessen wie wo wann warum weshalb wieso welche welcher welches welchen welchem wofur womit wodurch
worauf woher wohin wieviel viele der das und ist ein eine einen einer dem wurde wurden
que quien quienes cual cuales cuando donde como cuanto cuanta cuantos cuantas qui quoi quel quelle quels
quelles quand pourquoi combien quem qual quais quando onde quanto quantos quantas quale quali perche quanti
welke waar wanneer waarom hoeveel cine cand unde cati nao gi nhieu
hangi nedir kimdir nerede nasil neden kac
кто что где когда почему зачем как какой какая какое какие каких каким какого какую каком какому какими
сколько чем чего кого кому кем каков какова каково каковы ли
ما ماذا من متى اين كيف لماذا كم هل اي هو هي الذي التي في على الى عن
क्या कौन कब कहाँ कहां क्यों कैसे किस किसने किसे कितने कितना कितनी
ποιοσ ποια ποιο ποιοι ποιεσ ποιον τι ποτε που πωσ γιατι ποσο ποσα ποσοι ποσεσ
"""

ENGLISH_STOP_WORDS = frozenset(_ENGLISH.split())
STOP_WORDS = ENGLISH_STOP_WORDS.union(unaccent(_QUESTION_WORDS).split())

# Stop words that are also people's names, where they have a capital. The first two can open a sentence.
COMMON_NAMES = frozenset({"will", "don"})
NAMES = COMMON_NAMES.union({"an", "can", "das", "do", "he", "nao", "so", "wen"})
_BEFORE_A_NAME = "about ask by did do does for from had has is of tell to told was with"
_AFTER_THE_VERB = (
    "a an any he her his i it its my our she that the their there these they this those we you your"
)
BEFORE_A_NAME = frozenset(_BEFORE_A_NAME.split())
AFTER_THE_VERB = frozenset(_AFTER_THE_VERB.split())
# Stop words that are also written as one with the verb before them: "log in" and "login".
VERB_PARTICLES = ("in", "on")

# What Korean joins to the end of a noun, as a pattern.
KOREAN_PARTICLE = "(?:에서|에게|으로|부터|까지|처럼|보다|하고|이랑|[은는이가을를에의도만로와과랑])[은는도만]?"

# Scripts without spaces have no word to look up, so these are cut out of the run that holds them.
_UNSPACED = """
为什么 為什麼 什么 什麼 哪一 哪些 哪个 哪個 哪里 哪裡 哪 谁 誰 多少 多久 如何 怎么 怎麼 怎样 吗 嗎 呢
ですか ますか どこ いつ なぜ อะไร ใคร ที่ไหน เมื่อไหร่ เมื่อไร เมื่อใด เท่าไหร่ เท่าไร เท่าใด อย่างไร ทำไม ใด
"""
UNSPACED_STOP_WORDS = tuple(_UNSPACED.split())

# Forms that are common words in their own right ("left", "saw", "found", "rose") are left out.
_IRREGULAR = """
become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought catch/caught
child/children choose/chose/chosen come/came draw/drew/drawn drink/drank drive/drove/driven eat/ate/eaten
fall/fell/fallen feel/felt fight/fought fly/flew/flown foot/feet forget/forgot/forgotten freeze/froze/frozen
get/got/gotten give/gave/given go/went/gone/goes grow/grew/grown hear/heard hide/hid/hidden hold/held
keep/kept know/knew/known lead/led lose/lost make/made man/men meet/met mouse/mice pay/paid ride/rode/ridden
run/ran say/said see/seen sell/sold send/sent shoot/shot sing/sang/sung sink/sank/sunk sleep/slept
speak/spoke/spoken spend/spent stand/stood steal/stole/stolen swim/swam take/took/taken teach/taught
tell/told think/thought throw/threw/thrown tooth/teeth understand/understood wake/woke wear/wore/worn
wife/wives win/won woman/women write/wrote/written
"""
_NUMBERS = "2/two/ii 3/three/iii 4/four/iv 5/five 6/six 7/seven 8/eight 9/nine 10/ten 11/eleven 12/twelve"
OTHER_NUMERALS = {
    form: [other for other in forms if other != form]
    for forms in (entry.split("/") for entry in _NUMBERS.split())
    for form in forms
}
FORMS = {forms[0]: tuple(forms) for forms in (entry.split("/") for entry in _IRREGULAR.split())}
BASE_FORM = {form: base for base, forms in FORMS.items() for form in forms}
