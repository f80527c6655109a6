"""How often the first reading of ordinary text is right, before any audio has its say.

    python benchmarks/align_readings.py [DATA]

The sentences and their toneless pinyin are model-written and model-labelled, and were not used to
choose any reading. They hold more characters with several readings than most text does. DATA holds
`polyphones`, the dev part of CPP (Park & Lee 2020), which the network did not train on, and
`aishell3-one/manifest.csv`, with the columns `text` and `pinyin`.
"""

import csv
import re
import sys
import unicodedata
from difflib import SequenceMatcher
from pathlib import Path

from pypinyin import Style, lazy_pinyin

from earling import pinyin
from earling.mandarin.characters import HAN
from earling.mandarin.pinyin import spell, tone_of, with_tone
from earling.mandarin.sandhi import surface_tones
from earling.mandarin.text import mandarin_words

SENTENCES = """
今天早上我起得很早，坐地铁去公司上班。|jin tian zao shang wo qi de hen zao zuo di tie qu gong si shang ban
这家餐厅的菜又便宜又好吃，就是人太多了。|zhe jia can ting de cai you pian yi you hao chi jiu shi ren tai duo le
校长要求学生们认真地完成暑假作业。|xiao zhang yao qiu xue sheng men ren zhen de wan cheng shu jia zuo ye
他从银行借的钱到现在还没有还清。|ta cong yin hang jie de qian dao xian zai hai mei you huan qing
孩子长大以后，父母就可以轻松一点儿了。|hai zi zhang da yi hou fu mu jiu ke yi qing song yi dianr le
重庆的夏天很长，而且特别闷热。|chong qing de xia tian hen chang er qie te bie men re
我觉得睡觉前听音乐是一件快乐的事。|wo jue de shui jiao qian ting yin yue shi yi jian kuai le de shi
政府决定对有关部门展开调查，并调整价格。|zheng fu jue ding dui you guan bu men zhan kai diao cha bing tiao zheng jia ge
2019年全国居民收入增长了8.9%。|er ling yi jiu nian quan guo ju min shou ru zeng zhang le bai fen zhi ba dian jiu
会议将于3月15日在首都北京举行。|hui yi jiang yu san yue shi wu ri zai shou du bei jing ju xing
会计说这个月的差旅费差不多用完了。|kuai ji shuo zhe ge yue de chai lv fei cha bu duo yong wan le
别着急，他正看着地图找路呢。|bie zhao ji ta zheng kan zhe di tu zhao lu ne
我们班有42个同学，其中2个是留学生。|wo men ban you si shi er ge tong xue qi zhong liang ge shi liu xue sheng
時間過得真快，轉眼間我們都畢業了。|shi jian guo de zhen kuai zhuan yan jian wo men dou bi ye le
請問去火車站應該怎麼走？|qing wen qu huo che zhan ying gai zen me zou
這位著名的作家正忙著寫他的傳記。|zhe wei zhu ming de zuo jia zheng mang zhe xie ta de zhuan ji
外面下着大雨，你得带上伞。|wai mian xia zhe da yu ni dei dai shang san
医生建议他多喝水，少吃油炸食品。|yi sheng jian yi ta duo he shui shao chi you zha shi pin
科学家在西藏发现了一种新的植物。|ke xue jia zai xi zang fa xian le yi zhong xin de zhi wu
提高效率是企业降低成本的重要途径。|ti gao xiao lv shi qi ye jiang di cheng ben de zhong yao tu jing
她一边弹钢琴，一边给女儿唱歌。|ta yi bian tan gang qin yi bian gei nv er chang ge
你在哪儿买的这本书？我也想看看。|ni zai nar mai de zhe ben shu wo ye xiang kan kan
由于供给不足，蔬菜的价格不断上涨。|you yu gong ji bu zu shu cai de jia ge bu duan shang zhang
我不了解情况，所以回答不了这个问题。|wo bu liao jie qing kuang suo yi hui da bu liao zhe ge wen ti
这座大厦高328米，一共有76层。|zhe zuo da sha gao san bai er shi ba mi yi gong you qi shi liu ceng
请把第三行的句子重新读一遍。|qing ba di san hang de ju zi chong xin du yi bian
爷爷在院子里种了两棵苹果树。|ye ye zai yuan zi li zhong le liang ke ping guo shu
他的模样和我想象的完全不一样。|ta de mu yang he wo xiang xiang de wan quan bu yi yang
运动员们在比赛中表现得十分顽强。|yun dong yuan men zai bi sai zhong biao xian de shi fen wan qiang
天气暖和起来了，湖面的薄冰也化了。|tian qi nuan huo qi lai le hu mian de bo bing ye hua le
她在电影里扮演的角色给观众留下了深刻的印象。|ta zai dian ying li ban yan de jue se gei guan zhong liu xia le shen ke de yin xiang
我们的目的是说服更多的人参加这项活动。|wo men de mu di shi shuo fu geng duo de ren can jia zhe xiang huo dong
警察在高速公路上抓住了那名逃犯。|jing cha zai gao su gong lu shang zhua zhu le na ming tao fan
唐朝是中国历史上最繁荣的朝代之一。|tang chao shi zhong guo li shi shang zui fan rong de chao dai zhi yi
手机没电了，能不能借你的充电器用一下？|shou ji mei dian le neng bu neng jie ni de chong dian qi yong yi xia
小朋友们高高兴兴地跑到操场上玩儿。|xiao peng you men gao gao xing xing de pao dao cao chang shang wanr
这个行业的竞争越来越激烈。|zhe ge hang ye de jing zheng yue lai yue ji lie
他把钥匙落在宿舍里了。|ta ba yao shi la zai su she li le
明天最高气温25℃，空气质量良好。|ming tian zui gao qi wen er shi wu she shi du kong qi zhi liang liang hao
语言学家研究儿童怎样学会区分声调。|yu yan xue jia yan jiu er tong zen yang xue hui qu fen sheng diao
"""  # noqa: E501


def right(found: list[str], wanted: list[str]) -> int:
    return sum(block.size for block in SequenceMatcher(None, found, wanted).get_matching_blocks())


def everyday() -> None:
    ours = theirs = offered = total = 0
    for line in SENTENCES.strip().splitlines():
        text, labels = line.split("|")
        wanted, words = labels.split(), mandarin_words(text)
        readings = [
            [[spell(with_tone(s, "")) for s in v.syllables] for v in w.variants] for w in words
        ]
        first = [syllable for variants in readings for syllable in variants[0]]
        best: list[str] = []
        for variants in readings:
            best += max(variants, key=lambda v: right(v, wanted[len(best) : len(best) + len(v)]))
        ours, offered = ours + right(first, wanted), offered + right(best, wanted)
        theirs += right(lazy_pinyin(text, errors="ignore"), wanted)
        total += max(len(wanted), len(first))
        if first != wanted:
            print(text, [pair for pair in zip(first, wanted, strict=False) if len(set(pair)) > 1])
    print(
        f"{total} syllables. First reading: {ours / total:.1%}. Among those that the audio chooses"
    )
    print(f"from: {offered / total:.1%}. pypinyin alone, which skips digits: {theirs / total:.1%}.")


def polyphones(folder: Path) -> None:
    sentences = (folder / "dev.sent").read_text("utf-8").splitlines()
    labels = (folder / "dev.lb").read_text("utf-8").replace("u:", "v").split()
    ours = theirs = 0
    for sentence, label in zip(sentences, labels, strict=True):
        before, character, after = sentence.split("▁")
        ours += marked_reading(before, character, after) == label
        found = lazy_pinyin(
            before + character + after, Style.TONE3, errors=list, neutral_tone_with_five=True
        )
        theirs += found[len(before)] == label
    total = len(labels)
    print(f"{total} polyphones of CPP: {ours / total:.2%}. pypinyin alone: {theirs / total:.2%}.")


def marked_reading(before: str, character: str, after: str) -> str:
    """The sentence is read whole. Its words tell which syllable is the marked character's."""
    text = before + character + after
    ahead, place = len(re.findall(f"[{HAN}]", unicodedata.normalize("NFKC", before))), 0
    for word in mandarin_words(text):
        characters = len(re.findall(f"[{HAN}]", word.text))
        syllables = word.variants[0].syllables
        size = sum(len(s) - 1 for s in syllables) if word.pronounceable else characters
        if ahead < characters:
            return "".join(pinyin(text)[place + ahead : place + ahead + 1])
        ahead, place = ahead - characters, place + size
    return ""


def as_said(manifest: Path) -> None:
    """The talker has an accent, and the corpus's pinyin has what was said."""
    total = sounds = tones = citation = 0
    with manifest.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            variants = [word.variants[0] for word in mandarin_words(row["text"])]
            ours = [syllable for variant in variants for syllable in variant.syllables]
            cited = [tone_of(syllable) for syllable in ours]
            surface = surface_tones([variant.characters for variant in variants], cited)
            if len(said := row["pinyin"].split()) == len(ours):
                total += len(said)
                sounds += sum(spell(a)[:-1] == b[:-1] for a, b in zip(ours, said, strict=True))
                tones += sum(a == b[-1] for a, b in zip(surface, said, strict=True))
                citation += sum(a == b[-1] for a, b in zip(cited, said, strict=True))
    print(
        f"{total} syllables of AISHELL-3. Toneless syllables: {sounds / total:.1%}. "
        f"Surface tones: {tones / total:.1%}. Citation tones: {citation / total:.1%}."
    )


if __name__ == "__main__":
    everyday()
    for data in map(Path, sys.argv[1:]):
        as_said(data / "aishell3-one/manifest.csv")
        polyphones(data / "polyphones")
