import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from medsent_spark.text.clean import clean
from medsent_spark.text.redact import redact


@pytest.mark.parametrize(
    ("raw", "masked"),
    [
        ("电话:020-87001234", "电话:[电话]"),
        ("Tel:0755-26001234", "Tel:[电话]"),
        ("手机13912345678/020-87001234", "手机[电话]/[电话]"),
        ("找139  1234  5678", "找[电话]"),
        ("找139 - 1234 - 5678", "找[电话]"),
        ("找139/1234/5678", "找[电话]"),
        ("找1 3 9 1 2 3 4 5 6 7 8", "找[电话]"),
        ("找幺三九一二三四五六七八", "找[电话]"),
        ("家属1391234567815812345678请回电", "家属[电话][电话]请回电"),
        ("电话139123456783天没人接", "电话[电话]3天没人接"),
        ("020-87001234/87001235、87001236", "[电话]/[电话]、[电话]"),
        ("建行6212260000001234567李某，谢谢", "建行[卡号][人名]，谢谢"),
        ("找13912345678一起去", "找[电话]一起去"),
        ("打139123456783天了", "打[电话]3天了"),
        ("139 1234 5678158 1234 5678", "[电话]"),
        ("病友群：88001234", "病友群：[账号]"),
        ("字號A123456789", "字號[证件号]"),
        ("座机87001234", "座机[电话]"),
        ("440106 1985 03 12 0034", "[证件号]"),
        ("44010619850312003X5月6日入院", "[证件号]5月6日入院"),
        ("4401061985031200345月6日入院", "[证件号]5月6日入院"),
        ("请汇工行6212260000001234567 户名李某某", "请汇工行[卡号] 户名[人名]"),
        ("6212 2600 0000 1234 567", "[卡号]"),
        ("信用卡4000123412341234", "信用卡[卡号]"),
        ("加微信：kang_fu_88", "加微信：[账号]"),
        ("vx kangfu88 详聊", "vx [账号] 详聊"),
        ("QQ：88001234", "QQ：[账号]"),
        ("住院号：ZY0012345，三床", "住院号：[编号]，三床"),
        ("医保卡号B12345678", "医保卡号[编号]"),
        ("护照G12345678", "护照[证件号]"),
        ("问 @ 晚风与猫 :在吗", "问 [用户] :在吗"),
        ("@晚风(O3x9abcdef)快看", "[用户]快看"),
        ("就是 weibo.com/u/7770001234 这位", "就是 [账号] 这位"),
        ("【姓名】赵某某【年龄】58【所在小区】虚构苑2栋301", "【姓名】[人名]【年龄】58【所在小区】[地点]"),
        ("患者姓名：赵某某年龄：58", "患者姓名：[人名]年龄：58"),
        ("患者赵某某，男，58岁", "患者[人名]，男，58岁"),
        ("家住虚构路8号2栋3单元301，求床位", "家住[地点]，求床位"),
    ],
)
def test_identifying_details_are_masked(raw, masked):
    assert redact(raw) == masked


@pytest.mark.parametrize(
    "text",
    [
        "花了13800元，押金15000-20000元，共1234567人",
        "每次0.125g，血压135/85 140/90，体温38.5 37.9 36.8",
        "2020-01-05 12:30到2020.01.06 08:00，2016 2017 2018 2019年",
        "电话2020-01-05就停了，拨打12345和120都没用",
        "微博4470350273848392和视频7500000000000000011",
        "票价1380/1080/880，货号A123456788，用户名：某某市",
        "微信支付很方便，微信iPhone版打不开",
        "患者：我头疼。医生：多久了？",
        "医生姓名：张某某，医院地址：虚构路8号",
        "要填姓名和电话，姓名、住址都不能少",
    ],
)
def test_prices_doses_dates_and_ids_of_posts_stay(text):
    assert redact(text) == text


@given(
    st.from_regex(r"1[3-9][0-9]{9}", fullmatch=True),
    st.lists(st.sampled_from(["", "", " ", "-", " - ", "\u3000", "—"]), min_size=11, max_size=11),
    st.booleans(),
)
def test_a_mobile_number_is_masked_however_it_is_spaced(number, gaps, is_wide):
    digits = [chr(ord(digit) + 0xFEE0) if is_wide else digit for digit in number]
    spelt = "".join(gap + digit for gap, digit in zip(["", *gaps], digits, strict=False))
    assert redact(f"有事找{spelt}谢谢") == "有事找[电话]谢谢"


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        ("护士爱理不理大家看我拍的微博视频", "护士爱理不理大家看我拍的微博视频"),
        ("太差了，请看我发的微博视频", "太差了，请看我发的微博视频"),
        ("太差了。 某某日报的微博视频", "太差了。"),
        ("转发理由:支持\n转发内容: 新规发布", "支持"),
        ("排队好久[哭惹R] #看病[话题]#", "排队好久[哭惹] #看病#"),
        ("回复 某吧友 :同感#(滑稽)", "同感[滑稽]"),
        ("回复 @ 晚风与猫 :对的[tv_微笑]", "对的[微笑]"),
        ("<figure>[图片]</figure>很专业", "很专业"),
        ("挂号难 https://v.douyin.com/abc/ 复制此链接，打开Dou音搜索，直接观看视频！", "挂号难"),
    ],
)
def test_each_platforms_noise_goes_and_the_authors_words_stay(raw, words):
    assert clean(raw).text == words


OPENINGS = ["", "转发理由:", "<img ", "回复", "a@", "姓名", "地址", "电话", " ?", "微博视频"]
REPEATED = [
    " ",
    "?",
    "1",
    "1 ",
    "a.",
    "@",
    "a@",
    "alt=[a]",
    "原始用户:",
    "13912345678，",
    "地址",
    "//@",
    "#",
    " 2北京·a",
]


@pytest.mark.parametrize("repeated", REPEATED)
def test_cleaning_and_masking_take_linear_time(repeated):
    def seconds(opening, length):
        text, started = opening + repeated * (length // len(repeated)) + "视频<", time.process_time()
        clean(text)
        return time.process_time() - started

    for opening in OPENINGS:
        # Eight times the text takes 64 times as long under a quadratic pattern.
        assert seconds(opening, 16_000) < 24 * seconds(opening, 2_000) + 0.02, opening
