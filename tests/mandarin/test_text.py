import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import earling
from earling.mandarin import units
from earling.mandarin.pinyin import parse_pinyin, spell, tone_of
from earling.mandarin.sandhi import UNWRITTEN, Toned, surface_tier, surface_tones
from earling.mandarin.text import mandarin_words
from earling.mandarin.words import FILLER


def spelled(variant):
    return " ".join("?" if s == (FILLER,) else spell(s) for s in variant.syllables)


def first_reading(text, lexicon=None):
    return " ".join(filter(None, (spelled(w.variants[0]) for w in mandarin_words(text, lexicon))))


def readings(text):
    return {spelled(variant) for word in mandarin_words(text) for variant in word.variants}


def surface(text):
    variants = [word.variants[0] for word in mandarin_words(text)]
    words = [v.characters or UNWRITTEN * len(v.syllables) for v in variants]
    return "".join(surface_tones(words, [tone_of(s) for v in variants for s in v.syllables]))


@pytest.mark.parametrize(
    ("text", "citation", "said"),
    [
        ("一个", "yi1 ge4", "24"),
        ("不是", "bu4 shi4", "24"),
        ("一天", "yi1 tian1", "41"),
        ("不用", "bu4 yong4", "24"),
        ("不好", "bu4 hao3", "43"),
        ("水果", "shui3 guo3", "23"),
        ("展览馆", "zhan3 lan3 guan3", "223"),
        ("展 览 馆", "zhan3 lan3 guan3", "223"),
        ("纸老虎", "zhi3 lao3 hu3", "323"),
        ("我也很好", "wo3 ye3 hen3 hao3", "2323"),
        ("ni3 hao3", "ni3 hao3", "23"),
        ("朋友", "peng2 you5", "25"),
        ("这个", "zhe4 ge4", "45"),
        ("对不起", "dui4 bu4 qi3", "453"),
        ("好不好", "hao3 bu4 hao3", "353"),
        ("看一看", "kan4 yi1 kan4", "454"),
        ("第一天", "di4 yi1 tian1", "411"),
        ("统一意见", "tong3 yi1 yi4 jian4", "3144"),
        ("一百一十一", "yi1 bai3 yi1 shi2 yi1", "43121"),
        ("哪儿", "nar3", "3"),
        ("一点儿", "yi1 dianr3", "43"),
        ("玩 儿", "wanr2", "2"),
        ("女儿", "nv3 er2", "32"),
        ("总行", "zong3 hang2", "32"),
        ("调高", "tiao2 gao1", "21"),
        ("银 行", "yin2 hang2", "22"),
        ("高兴地说", "gao1 xing4 de5 shuo1", "1451"),
        ("嗯", "en2", "2"),
    ],
)
def test_citation_and_surface_tones(text, citation, said):
    assert (first_reading(text), surface(text)) == (citation, said)


@pytest.mark.parametrize(
    ("text", "tone"),
    [
        *[
            (text, "1")
            for text in ("一比四", "一单元", "中央一台", "三比一胜", "星期一见", "一到五")
        ],
        *[(text, "4") for text in ("一台电脑", "加一点", "比一般人", "星期三一起去", "一中午")],
    ],
)
def test_yi_keeps_its_tone_only_as_a_numeral(text, tone):
    assert surface(text)[text.index("一")] == tone


@pytest.mark.parametrize(
    "marked",
    [
        *("请你教jiao1教我", "两行hang2代码", "这行xing2为", "睡得着zhao2觉", "睡得着觉jiao4"),
        *("重chong2写", "太重zhong4了", "弹tan2出", "独得四分fen1", "一分fen4子", "我得dei3走了"),
        *("跑得de5很快", "球迷都dou1来了", "认真地de5看", "这块地di4很大", "便pian2宜"),
        *("他率shuai4兵西进", "面积为wei2十平方米", "他姓翟zhai2", "我有3只zhi1猫"),
        *("谁切qie1的西瓜", "他挑tiao1着水", "这种zhong3好看"),
    ],
)
def test_polyphones_in_context(marked):
    before, reading, after = re.split(r"([a-z]+\d)", marked)
    assert earling.pinyin(before + after)[len(before) - 1] == reading


def test_pinyin_has_an_entry_for_each_character():
    assert earling.pinyin("你好，Tom！去哪儿 2次") == "ni3 hao3 qu4 na3 r5 liang3 ci4".split()  # noqa: SIM905
    assert earling.pinyin("好\U000323af好") == ["hao3", "\U000323af", "hao3"]
    assert earling.pinyin("") == []


@pytest.mark.parametrize(
    "pair",
    [
        *("早上9:00=早上九点", "2:05=两点零五分", "14:30:15=十四点三十分十五秒", "3:2=三比二"),
        *("以21:19获胜=以二十一比十九获胜", "2-1战胜=二比一战胜", "2-3天=两到三天"),
        *("$200亿=两百亿美元", "HK$5萬=五万港元", "$30美元=三十美元", "￥12.50=十二点五元"),
        *("2020.3.5=二零二零年三月五日", "1990-1995年=一九九零到一九九五年", "5000年=五千年"),
        *("5km=五公里", "2kg=两公斤", "第200名=第二百名", "010-1234567=零幺零幺二三四五六七"),
    ],
)
def test_times_dates_money_and_scores(pair):
    written, said = pair.split("=")
    assert earling.pinyin(written) == earling.pinyin(said)


def test_syllables_are_aishells_initials_and_finals():
    phones = [w.variants[0].syllables[0] for w in mandarin_words("去 稳 拥 啊 知 资 日")]
    assert [" ".join(p).rstrip("12345") for p in phones] == [
        *("q v", "uu un", "ii iong", "aa a", "zh ix", "z iy", "r iz")
    ]


@pytest.mark.parametrize(
    "text",
    [
        "他看著我，說：「頭髮」。",
        "他 看着 我 说 头发",
        "他看着我\u3000说\u200b头发！",
        "《他》看着我……说头发",
    ],
)
def test_script_spacing_and_punctuation_change_no_reading(text):
    assert first_reading(text) == "ta1 kan4 zhe5 wo3 shuo1 tou2 fa5"


def test_words_keep_the_users_characters_and_spaces():
    assert [word.text for word in mandarin_words("中國 人民 銀行")] == ["中國", "人民", "銀行"]
    assert [word.text for word in mandarin_words("我们喜欢音乐")] == ["我们", "喜欢", "音乐"]


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("2008年", "er4 ling2 ling2 ba1 nian2"),
        ("２个", "liang3 ge4"),
        ("第2个", "di4 er4 ge4"),
        ("2月", "er4 yue4"),
        ("3.5%", "bai3 fen1 zhi1 san1 dian3 wu3"),
        ("-5℃", "ling2 xia4 wu3 she4 shi4 du4"),
        ("1/3", "san1 fen1 zhi1 yi1"),
        ("20,000", "liang3 wan4"),
        ("007", "ling2 ling2 qi1"),
        ("3-5天", "san1 dao4 wu3 tian1"),
        ("买ＭＰ３", "mai3 ? san1"),
        ("用A4纸", "yong4 ? si4 zhi3"),
        ("买Nike鞋", "mai3 ? xie2"),
        ("好[noise]的<unk>", "hao3 de5"),
    ],
)
def test_digits_letters_and_marks(text, reading):
    assert first_reading(text) == reading


def test_the_audio_is_offered_the_other_readings():
    assert {"hai2", "huan2"} <= readings("还")
    assert {"yi1 bai3 yi1 shi2", "yao1 yao1 ling2"} <= readings("110")
    assert {"jiu3 dian3 ban4", "jiu3 bi3 san1 shi2"} <= readings("9:30")
    assert {"xiao4", ""} <= readings("（笑）")


@pytest.mark.parametrize("text", ["lv4", "lü4", "lu:4", "lǜ", "LV4", "lu\u0308\u0300"])
def test_every_spelling_of_u_umlaut(text):
    assert first_reading(text) == "lv4"


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("ma1 ma5 ma0 ma", "ma1 ma5 ma5 ma5"),
        ("Xī'ān péngyou", "xi1 an1 peng2 you5"),
        ("fāngàn", "fan1 gan4"),
        ("ni3hao3", "ni3 hao3"),
        ("nǎr na3r nar3 na3 r5", "nar3 nar3 nar3 nar3"),
        ("jv2 nüè", "ju2 nve4"),
        ("ni hao", "ni hao"),  # no tone is made up
        ("hello world", "? ?"),
    ],
)
def test_pinyin(text, reading):
    assert first_reading(text) == reading


@pytest.mark.parametrize("word", ["xyz3", "ma7", "bong1", "mǎ1"])
def test_what_is_not_pinyin(word):
    assert parse_pinyin(word) is None


def test_a_lexicon_overrules_the_dictionary_and_the_word_breaks():
    lexicon = {"单于说": [(("ch", "an2", "vv", "v2", "sh", "ui4"), 0.0)]}
    assert first_reading("听单于说他", lexicon) == "ting1 chan2 yu2 shui4 ta1"


@given(
    st.text("一不儿个行嗯兙著第年 12,.%-/:°$万km=()[]<>【】rnaǎü'٣²\n𠀀", max_size=25)
    | st.text(max_size=12)
)
def test_any_text_becomes_known_units(text):
    for word in mandarin_words(text):
        assert word.variants
        for variant in word.variants:
            assert len(variant.characters) in (0, len(variant.syllables))
            for syllable in set(variant.syllables) - {(FILLER,)}:
                assert syllable[0] in units.INITIALS
                assert units.split_tone(syllable[1])[0] in units.FINALS


@pytest.mark.parametrize(("second_word", "tones"), [(0, ["2", "3"]), (1, ["3", "3"])])
def test_sandhi_crosses_a_pause_only_within_a_word(second_word, tones):
    syllables = [Toned(0, 300_000, "3", 0), Toned(600_000, 900_000, "3", second_word)]
    assert [unit.label for unit in surface_tier(syllables)] == tones
