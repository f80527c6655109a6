"""Readings in context. Everyday patterns come first, then listed words, then a small network.

The network learned from Wikipedia, with rare readings made as common as it could find them. So it
never overrules a listed word, and it must be sure before it overrules everyday speech.
"""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import accumulate, pairwise

from earling.mandarin import dictionary, polyphones
from earling.mandarin.dictionary import COMMON_COST, Reading
from earling.mandarin.pinyin import parse_pinyin
from earling.mandarin.words import Syllable

Choices = tuple[Reading, ...]

SURE = 5.0  # log odds, for the network to change the usual reading of an everyday character
_EVERYDAY = "都得长更曾将降应没少难挑倒弄啦喔薄还着了好看要会和那哪把大说吓省"
_SETTLED = "的地一不个儿嗯"  # the dictionary and the sandhi rules know better
_SETS = {
    "N": r"[\d一二两三四五六七八九十百几半]",
    "P": "[我你您他她它咱]",
    "D": "[很太更最真多么较挺越够]",
}
# A character, its reading, and contexts as regular expressions, in which _ is the character.
_PATTERNS = """
行 hang2 (N|[这那每哪首末换整逐])_(?!人) _(代码|字|诗|文字|号|距)
分 fen1 N_(?![子量外])
只 zhi1 (N|[这那每哪])_(?![是有能要会不])
地 di4 [该此两本块片等在各的满种扫]_ _(?!\\w)
重 zhong4 D_
薄 bao2 D_
应 ying1 P们?_
挑 tiao1 _(N|[水个])
场 chang3 (N|[这那每])_(?![雨雪风大]|.[雨雪风])
重 chong2 (?<!D)_([写做读说来画拍抄算考试启装录填选排设置发播放看听印唱跑买办测传]|命名|登录)
重 chong2 (?<!D)_[连赛念练]
弹 tan2 _([出开起回窗琴得]|一|钢琴|吉他|琵琶|古筝)
教 jiao1 _(P|[教过得给完]|一教|孩子|学生|大家|.[文语]|数学) (教|老师|[爸妈哥姐爷奶])_(?![堂会徒])
着 zhao2 [睡找点猜够买见用管犯][得不]_ [睡找猜]_[了没吗]
觉 jiao4 (睡.{0,3}|[午懒补])_
了 liao3 不_
得 de5 [笑哭闹跑走说写做吃睡玩唱跳长变显活忙累气急]_ (?<!P|[还就也都总可])_([很太真挺像比]|非常|不.)
得 dei3 (P们?|[还就也都总可]|必须)_(?![了到分奖过的第病出知]|N)
还 huan2 _([钱书款债]|P[钱书的]) [要没不未去]_(P|给|$)
长 chang2 D_(?!越) _(时间|达|约)
长 zhang3 (?<!D)_[得高胖出满着在成]
种 zhong4 (?<!N|[这那哪各每某多])_[树花菜地田下满茶]
数 shu3 _(一数|数|到|不清|完) (数一?)_
倒 dao4 _([水茶酒杯点掉进]|N杯|垃圾)
背 bei1 _([着起]|书包)
干 gan4 要_ _([啥吗嘛活完得过]|什么)
干 gan1 [擦晒烘吹晾喝很太]_
量 liang2 _(一[下量]|体温|血压|身高)
盛 cheng2 _([饭汤粥菜满碗]|N碗)
空 kong4 [有没抽]_(?![的房位])
调 tiao2 _([成大小好亮暗快慢]|一[下调]|音量)
假 jia4 ([请放休].{0,3}|天)_
为 wei4 ^_ P们?_(?!N) _(P|大家|人民|[谁给让使省救])
为 wei4 _(实现|改善|保[证护]|确保|避免|[防阻]止|解决|提高|促进|纪念)
为 wei4 _.{1,8}(提供|服务|着想|担心|加油|鼓掌|带来|做出|作出|而)
转 zhuan4 _(了?N?圈|转) 转_
系 ji4 _([好上紧]|鞋带|安全带|领带|围巾)
缝 feng2 _[衣上]
炸 zha2 _([鸡鱼薯虾酱]|油条)
差 cha4 (D|还)_ _(N|点)
藏 cang2 _[在到]
中 zhong4 (P们?|[打射猜选击])_[了过] _[了过].?奖
曾 zeng1 姓_
"""
# The readings of characters as verbs, which the network seldom met, and what shows a verb.
_VERBS = (
    "教jiao1 种zhong4 扇shan1 撒sa3 切qie1 挑tiao1 蒙meng2 钉ding4 缝feng2 铺pu1 数shu3 "
    "量liang2 弹tan2 盛cheng2 磨mo2 卷juan3 担dan1 钻zuan1 闷men1 漂piao1 削xiao1 剥bao1 藏cang2 "
    "划hua2 喷pen1 哄hong3 夹jia1 揣chuai1 晃huang4"
)
_VERB = (
    "(P们?|[谁在来去要会想别没不能爱请再先就都])_ "
    "(?<!N|[这那哪各每某多的])_([了着过得住好]|起来|进去|一下)"
)


@cache
def _patterns(character: str) -> list[tuple[re.Pattern[str], re.Pattern[str], Syllable]]:
    """Those of one character: what comes before it, what comes after, and its reading."""
    found = []
    lines = re.findall(f"(?m)^{character} (.*)", _PATTERNS)
    for line in lines + [f"{own} {_VERB}" for own in re.findall(f"{character}(\\S+)", _VERBS)]:
        reading, *contexts = line.translate(str.maketrans(_SETS)).split()
        (syllable,) = parse_pinyin(reading) or ()
        for before, after in (context.split("_") for context in contexts):
            found.append((re.compile(f"{before}$"), re.compile(after), syllable))
    return found


def readings_in(words: Sequence[str], before: str = "", after: str = "") -> list[Choices]:
    """The choices for each character of simplified words, given the text on either side."""
    text, doubtful, choices = before + "".join(words) + after, [], list[Choices]()
    for word in words:
        origin = len(before) + len(choices)
        choices += dictionary.readings(word)
        for place, start, stop in _open_places(word):
            at = origin + place
            if syllable := _by_pattern(text, at, origin + start, origin + stop):
                choices[at - len(before)] = _preferring(syllable, choices[at - len(before)])
            elif stop - start == 1 and text[at] not in _SETTLED:
                doubtful.append(at)
    for at, logits in zip(doubtful, polyphones.logits(text, doubtful), strict=True):
        own = choices[at - len(before)]
        choices[at - len(before)] = _preferring(_by_network(text[at], own[0].syllable, logits), own)
    return choices


@lru_cache(maxsize=1 << 16)
def _open_places(word: str) -> list[tuple[int, int, int]]:
    """Each polyphone's place, with the span of the listed word that it is in, or else its own."""
    if not any(map(polyphones.is_polyphone, word)):
        return []
    edges = accumulate(map(len, dictionary.listed_parts(word)), initial=0)
    places = ((at, a, b) for a, b in pairwise(edges) for at in range(a, b))
    known = dictionary.readings(word)
    return [own for own in places if known[own[0]] and polyphones.is_polyphone(word[own[0]])]


def _by_pattern(text: str, at: int, start: int, stop: int) -> Syllable | None:
    """A pattern must account for the whole of a listed word: 这行 says nothing of 这行为."""
    for before, after, syllable in _patterns(text[at]):
        left, right = before.search(text, max(0, at - 4), at), after.match(text, at + 1)
        if left and right and left.start() <= start and right.end() >= stop:
            return syllable
    return None


def _by_network(character: str, usual: Syllable, logits: dict[Syllable, float]) -> Syllable:
    margin = SURE if character in _EVERYDAY else 0
    return max(logits, key=lambda syllable: logits[syllable] + margin * (syllable == usual))


@cache
def _preferring(syllable: Syllable, choices: Choices) -> Choices:
    """The reading that was first stays open to the audio, at no more than the other one cost."""
    if not choices or choices[0].syllable == syllable:
        return choices
    cost = min(dict(choices).get(syllable, COMMON_COST), COMMON_COST)
    others = (own for own in choices[1:] if own.syllable != syllable)
    return Reading(syllable, 0.0), Reading(choices[0].syllable, cost), *others
