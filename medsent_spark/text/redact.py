"""Masks for what identifies a person: numbers, accounts, mentions, and labelled names and addresses."""

import re
from collections.abc import Iterable
from itertools import islice

from medsent_spark.text.numbers import ACCOUNT, CARD, ID_NUMBER, PHONE, RECORD, RUN, identifying_numbers

EMAIL, USER, PERSON, ADDRESS = "[邮箱]", "[用户]", "[人名]", "[地点]"
MASKS = (PHONE, ID_NUMBER, EMAIL, USER, CARD, ACCOUNT, RECORD, PERSON, ADDRESS)

_EMAIL = re.compile(r"(?a)(?<![\w.+-])[\w.+-]++[@＠][\w-]{1,63}(?:\.[\w-]{1,63}){0,8}\.[A-Za-z]{2,}")

NAME = r"[\w·*-]"
_MOST_LISTED_NAMES = 100
# Chinese has no spaces, so a name is only known to end at a separator. Where a mention runs on
# into the sentence, mask as much as a name is likely to take and keep the author's words.
_MENTION = re.compile(
    rf"""[@＠](?:
      {NAME}{{1,30}} (?: \(O\w{{5,20}}\) | (?=[\s:：@＠)）]) )  # Kuaishou adds the user's id
    | [ ] {NAME}{{1,30}} (?=[ ]?[:：](?!\d))
    | [\u4e00-\u9fff]{{0,8}} [A-Za-z0-9_-]+ (?:[\u4e00-\u9fff]{{1,3}}(?!{NAME}))?
    | {NAME}{{1,8}} (?!{NAME})
    | {NAME}{{4}}
    )""",
    re.VERBOSE,
)

_HAN = r"[\u4e00-\u9fff*×]"
_SURNAME = (
    "[王李张張刘劉陈陳杨楊黄黃赵趙吴吳周徐孙孫马馬朱胡郭何高林罗羅郑鄭梁谢謝宋唐许許韩韓冯馮邓鄧曹彭曾肖田董袁潘于蒋蔣蔡余杜叶葉"
    "程苏蘇魏吕呂丁任沈姚卢盧姜崔钟鍾谭譚陆陸汪范金石廖贾夏韦付傅方白邹孟熊秦邱江尹薛闫段雷侯龙史陶黎贺顾毛郝龚邵万钱严覃武戴莫孔"
    "向汤常温康施文牛樊葛邢安齐易乔伍庞颜倪庄聂章鲁岳翟殷詹申欧耿关兰焦俞左柳甘祝包宁尚符舒阮柯纪梅童凌毕单季裴霍涂成苗谷盛曲翁冉"
    "骆蓝路游辛靳管柴蒙鲍华喻祁蒲房滕屈饶解牟艾尤阳时穆农司卓古吉缪简车项连芦麦褚娄窦戚岑景党宫费卜冷晏席卫米柏宗瞿桂全佟应臧闵苟"
    "邬边卞姬师和仇栾隋商刁沙荣巫寇桑郎甄丛仲虞敖巩明佘池查麻苑迟邝官封谈匡鞠惠荆乐冀郁胥南班储原栗燕楚鄢劳谌奚皮粟冼蔺楼盘满闻位洪赖賴]"
)
_COLON = r"(?:[】\]]\s{0,3}[:：]?|\s{0,3}[:：])\s{0,3}"
_NEXT_LABEL = "性别|性別|年龄|年齡|电话|電話|手机|联系|身份|住址|地址|[账卡]号|开户|住院|[男女](?![\u4e00-\u9fff])"
_NAME_END = rf"(?=[^\u4e00-\u9fff*×]|$|{_NEXT_LABEL})"
_NAME_LABEL = (
    r"(?<!医生|医师|醫生|醫師|专家|护士)"
    r"(?:姓名|(?<!用)[户戶]名|开户名|收款人|持卡人|联系人|聯絡人|来电人|投诉人|求助人)"
)
_PLACE = r"[^\s,，。;；!！?？【\[]"
_DOOR = r"(?:[\d一二三四五六七八九十]\s?(?:栋|棟|幢|单元|室)|号楼\d|\d-\d{1,2}-\d{3})"
_ADDRESS = rf"(?:(?!{_NEXT_LABEL}){_PLACE}){{4,60}}"
_MESSENGER = r"微信|[薇威vV]信|(?<![A-Za-z])(?i:vx|wx|wechat)|加[vV微]|抖音号|快手号|小红书号|支付宝"
_ACCOUNT = r"[A-Za-z][A-Za-z0-9_-]{4,29}(?![A-Za-z0-9_.-])"

# Each rule is (words of which every match holds one, the label to keep, the detail to mask, its mask).
_LABELLED = [
    (
        "姓名|户名|戶名|收款人|持卡人|联系人|聯絡人|来电人|投诉人|求助人",
        _NAME_LABEL + _COLON,
        rf"(?!{_NEXT_LABEL}|不详|匿名|保密)(?:{_HAN}{{2,4}}?{_NAME_END}|{_SURNAME}{_HAN}{{2}})",
        PERSON,
    ),
    (
        "姓名|户名|戶名|收款人|持卡人|联系人",
        _NAME_LABEL + r"[是为叫]?\s{0,3}",
        rf"(?![和时方全安应单常成向于])(?:{_SURNAME}{_HAN}{{1,2}}?{_NAME_END})",
        PERSON,
    ),
    # In a dialogue, what follows 患者： is speech. It is a name only where a sex or an age comes next.
    (
        "患者|病人",
        rf"(?:患者|病人)(?:{_COLON})?",
        rf"{_SURNAME}(?!先生|女士){_HAN}{{1,2}}?(?=[\s,，、(（]{{1,3}}(?:[男女]性?[\s,，、)）\d]|\d\d?岁|{_NEXT_LABEL})|\s?【)",
        PERSON,
    ),
    ("患者】|病人】", r"【(?:患者|病人)】\s{0,3}", rf"{_SURNAME}{_HAN}{{1,2}}?{_NAME_END}", PERSON),
    (
        "住址|地址|小区|社区|居住地",
        rf"(?:住址|(?:家庭|居住|联系|收货|户籍|详细)地址|所在小区(?:[、/]?社区)?|所在社区|居住地){_COLON}",
        _ADDRESS,
        ADDRESS,
    ),
    # A hospital has an address too. Only a home has a flat's number.
    (
        "住址|地址|家住",
        rf"(?:住址|地址|家住)(?:{_COLON}|[是为在])?+",
        rf"{_PLACE}{{0,40}}{_DOOR}[\d室号-]{{0,8}}",
        ADDRESS,
    ),
    (
        "微信|[薇威vV]信|[vVwW][xX]|[wW]e[cC]hat|加[vV微]|抖音号|快手号|小红书号|支付宝",
        rf"(?:{_MESSENGER})(?:(?:[号號]|[iI][dD])[是为]?(?:{_COLON})?|{_COLON}|[是 ]?(?=[A-Za-z-]{{1,29}}[\d_]))",
        _ACCOUNT,
        ACCOUNT,
    ),
    (
        r"\.c(?:om|n)/",
        "",
        r"(?a:(?<![\w.])(?:\w{1,8}\.)?(?:weibo|douyin|xiaohongshu|kuaishou|bilibili|zhihu)\.c(?:om|n)/[\w/?=&%.-]+)",
        ACCOUNT,
    ),
]
_LABELLED_RULES = [
    (re.compile(words), re.compile(f"({label})(?:{detail})"), rf"\1{mask}") for words, label, detail, mask in _LABELLED
]
_CARD_HOLDER = re.compile(
    rf"({re.escape(CARD)}[\s,，(（]{{0,3}})(?![^\s]?[银行])(?:{_SURNAME}{_HAN}{{1,2}}?{_NAME_END})"
)
# One pass that most posts fail. Every branch starts with a plain character, which lets the search skip ahead.
_MAY_HOLD_LABEL = re.compile(
    "姓名|户名|戶名|收款人|持卡人|联系人|聯絡人|来电人|投诉人|求助人|住址|地址|家住|所在[小社]|居住地"
    r"|患者(?:[:：】\s]|.{2,3}[\s,，、(（【]+[男女\d性年电手联身住【])|病人(?:[:：】\s]|.{2,3}[\s,，、(（]+[男女\d性年电])"
    r"|微信|薇信|威信|v[信xX]|V[信xX]|w[xXe]|W[xXe]|加[vV微]|抖音号|快手号|小红书号|支付宝|\.c"
)


def redact(text: str, names: Iterable[str] = ()) -> str:
    """Mask personal details. `names` are the mentioned users, where the crawler lists them."""
    if "@" in text or "＠" in text:
        text = _EMAIL.sub(EMAIL, text)
        for name in sorted(islice(filter(None, names), _MOST_LISTED_NAMES), key=len, reverse=True):
            text = text.replace(f"@{name}", USER)
        text = _MENTION.sub(USER, text)
    if _MAY_HOLD_LABEL.search(text):
        for words, pattern, replacement in _LABELLED_RULES:
            if words.search(text):
                text = pattern.sub(replacement, text)
    return _without_numbers(text) if RUN.search(text) else text


def _without_numbers(text: str) -> str:
    parts: list[str] = []
    done = 0
    for start, end, mask in identifying_numbers(text):
        parts += text[done:start], mask
        done = max(done, end)
    masked = "".join(parts) + text[done:]
    return _CARD_HOLDER.sub(rf"\1{PERSON}", masked) if CARD in parts else masked
