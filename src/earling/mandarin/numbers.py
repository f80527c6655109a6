"""The ways in which digits and signs are read aloud, as characters, likeliest first."""

import re
from itertools import product

_CURRENCIES = {
    **{"US$": "美元", "HK$": "港元", "NT$": "新台币", "$": "美元", "¥": "元"},
    **{"€": "欧元", "£": "英镑"},
}
_UNITS = {
    **{"%": ["百分之{}"], "‰": ["千分之{}"], "°C": ["{}摄氏度", "{}度"], "°": ["{}度"]},
    **{"km/h": ["{}公里每小时", "每小时{}公里"], "km2": ["{}平方公里"], "m2": ["{}平方米"]},
    **{"km": ["{}公里", "{}千米"], "cm": ["{}厘米", "{}公分"], "mm": ["{}毫米"], "m": ["{}米"]},
    **{"kg": ["{}公斤", "{}千克"], "mg": ["{}毫克"], "g": ["{}克"], "ml": ["{}毫升"]},
}
_CURRENCY, _UNIT = ("|".join(map(re.escape, names)) for names in (_CURRENCIES, _UNITS))
_AMOUNT = r"(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?!\d)"
_SCALE = "[多余餘]?[十百千]?[万亿萬億]+"
_DATE = r"\d{4}(?:-\d\d?-|/\d\d?/|\.\d\d?\.)\d\d?(?!\d)"
_CLOCK = r"\d+:\d+(?::\d\d)?(?![\d.]\d|\d)"
_TELEPHONE = r"(?:\d{3}-\d{3,4}-\d{4}|0\d{2,3}-\d{7,8})(?!\d)"
MONEY = rf"(?:{_CURRENCY}) ?{_AMOUNT}(?: ?{_SCALE})?"
# A date, a time or a score, a fraction, or a number with its sign, separators and unit.
NUMBER = (
    rf"{_DATE}|{_TELEPHONE}|{_CLOCK}|\d{{1,3}}/\d{{1,3}}(?!\d)"
    rf"|(?:(?<![\dA-Za-z%°])[-−])?{_AMOUNT}(?:[%‰]|°C?|(?:{_UNIT})(?![A-Za-z\d]))?"
)
# Signs that may be read as a word, or not at all.
SIGN = r"(?<=[\d%°C年月日])[-~–—:](?=\d)|(?:(?<=\w)|(?<=\w ))[+=×÷]"
_SIGNS = {":": ["比"], "+": ["加"], "=": ["等于"], "×": ["乘", "乘以"], "÷": ["除以"]}
LONGEST_CARDINAL = 16  # digits
_PARTS = re.compile(rf"({_CURRENCY})? ?([-−]?)([\d,]+)(?:\.(\d+))? ?({_SCALE})?(.*)")
_ORDINAL_AFTER = ("月", "日", "号", "楼", "年级", "级", "期", "班", "季度", "世纪", "比", "单元")
_RANGE = r"[-~–—到至]\d+"
_SCORE_BEFORE = re.compile(r"(?:比分|比数|比例|比例尺|战成|打成|以)[为是:]?[\d]*$")
_SCORE_AFTER = re.compile(
    r"\d*的?(?:[战大险完获力小]?胜|[惜告]?负|击败|不敌|战平|领先|落后|淘汰|比[分例])"
)


def sign_readings(sign: str, before: str = "", after: str = "") -> list[str]:
    """A dash between numbers is a range, a score or a difference."""
    if sign in _SIGNS:
        return _SIGNS[sign]
    if re.match(r"[\d.]+=", after):
        return ["减"]
    return ["比", "到", "至"] if _is_score(before, after) else ["到", "至", "比"]


def _is_score(before: str, after: str) -> bool:
    return bool(_SCORE_BEFORE.search(before) or _SCORE_AFTER.match(after))


def number_readings(number: str, before: str = "", after: str = "") -> list[str]:
    """`before` and `after` are the text around it, which tells a year from an amount."""
    fields = re.findall(r"\d+", number)
    if re.fullmatch(_DATE, number):
        year, month, day = _digits(fields[0]), _cardinal(fields[1]), _cardinal(fields[2])
        return [f"{year}年{month}月{day}{word}" for word in "日号"]
    if re.fullmatch(_TELEPHONE, number):
        return _spelled("".join(fields))[::-1]
    if ":" in number:
        times, score = _times(fields, after), ["比".join(map(_cardinal, fields))]
        return score + times if _is_score(before, after) else times + score
    if "/" in number and number[-1].isdecimal():
        first, second = map(_cardinal, fields)
        return [f"{second}分之{first}", f"{first}月{second}日"]
    parts = _PARTS.fullmatch(number)
    return _amounts(parts, before, after) if parts else _spelled("".join(fields))


def _times(fields: list[str], after: str) -> list[str]:
    hour, minute, *second = map(int, (field[:3] for field in fields))
    if hour > 24 or minute > 59 or len(fields[1]) != 2:
        return []
    hours = f"{'两' if hour == 2 else _cardinal(str(hour))}点"
    minutes = "零" * (0 < minute < 10) + _cardinal(str(minute))
    if any(second):
        seconds = _cardinal(fields[2])
        return [f"{h}{minutes}分{seconds}秒" for h in (hours, f"{_cardinal(fields[0])}小时")]
    if after.startswith("分") and minute:
        return [hours + minutes]
    if not minute:
        return (
            [hours[:-1]] if after.startswith(("点", "时")) else [hours, hours + "整", hours + "钟"]
        )
    named = {15: ["一刻"], 30: ["半"], 45: ["三刻"]}.get(minute, [])
    return [hours + own for own in (minutes + "分", minutes, *named)]


def _amounts(parts: re.Match[str], before: str, after: str) -> list[str]:
    currency, minus, whole, decimals, scale, unit = parts.groups("")
    digits = whole.replace(",", "")
    decimals = decimals.rstrip("0") if currency else decimals
    if decimals:
        bare = [f"{own}点{_digits(decimals)}" for own in _cardinals(digits)]
    elif currency or unit or minus:
        counted = digits == "2" and unit not in ("%", "‰")
        bare = ["两", "二"] if counted else _cardinals(digits)
    else:
        bare = _integer_readings(whole, before, after)
    signs = (["零下", "负"] if "°" in unit else ["负", ""]) if minus else [""]
    named = re.match("[美港欧日]?元|英镑|美金|块|人民币|新?台币", after)
    word = _CURRENCIES[currency] if currency and not named else ""
    forms = product(bare, signs, _UNITS.get(unit, ["{}"]))
    found = [sign + form.format(own) + scale + word for own, sign, form in forms]
    if word == "元" and not scale and len(decimals) <= 2:
        jiao = _digits(decimals[:1]) + "毛" * (len(decimals) == 2 and decimals[0] != "0")
        found.append(f"{_cardinals(digits)[0]}块{jiao}{_digits(decimals[1:])}")
    return found


def _integer_readings(written: str, before: str, after: str) -> list[str]:
    digits = written.replace(",", "")
    cardinals = _cardinals(digits)
    after = re.sub(f"^{_RANGE}", "", after)  # both ends of 2-3天 count days
    if digits == "2":
        ordinal = before.endswith(("第", "比", "-")) or after.startswith(_ORDINAL_AFTER)
        counts = after[:1].isalpha() and not after[:1].isascii() and not _is_score(before, after)
        return ["两", "二"] if counts and not ordinal else ["二", "两"]
    if len(digits) == 1 or "," in written:
        return cardinals
    year = re.fullmatch(r"1\d{3}|20\d\d", digits) and after.startswith(("年", "赛季", "届", "级"))
    code = digits[0] == "0" or (len(digits) > 6 and not digits.endswith("000"))
    if re.search("(?:拨打|电话|号码|热线|房间号)[是为:]?$", before) or after.startswith("房间"):
        return list(dict.fromkeys(_spelled(digits)[::-1] + cardinals))
    if after.startswith(("月", "日", "时", "点")) or not (year or code):
        if before.endswith("第"):
            cardinals = cardinals[::-1]
        return list(dict.fromkeys(cardinals + _spelled(digits)))
    return list(dict.fromkeys(_spelled(digits) + cardinals))


def _spelled(digits: str) -> list[str]:
    return list(dict.fromkeys([_digits(digits), _digits(digits).replace("一", "幺")]))


def _cardinal(digits: str) -> str:
    return _cardinals(digits)[-1]


def _cardinals(digits: str) -> list[str]:
    """As spoken, with 两, and last as written."""
    from cn2an import an2cn

    if len(digits) > LONGEST_CARDINAL:
        return [_digits(digits)]
    formal = an2cn(str(int(digits)))
    spoken = re.sub("^二(?=[万亿])|二(?=千)", "两", formal)
    hundreds = re.sub("^二百", "两百", spoken), spoken, spoken.replace("二百", "两百")
    return [*dict.fromkeys(own for own in hundreds if own != formal), formal]


def _digits(digits: str) -> str:
    return "".join("零一二三四五六七八九"[int(digit)] for digit in digits)
