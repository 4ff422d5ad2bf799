"""Patent offices, by WIPO's two-letter codes and by name."""

import re
import unicodedata

from paircore.io.rows import name_key

# fmt: off
OFFICE_COLUMNS = (
    "受理局", "公开国别", "公开国家", "公开国家/地区", "申请国家", "申请国", "jurisdiction", "authority",
    "office", "patent office", "publication country", "publication country code", "発行国", "country code",
    "country", "国家/地区", "国别", "国家", "國家", "국가",
)
"""Best first."""
# fmt: on

_OFFICES = """
AE United Arab Emirates/阿联酋; AM Armenia/亚美尼亚; AP ARIPO/非洲地区知识产权组织; AR Argentina/阿根廷
AT Austria/奥地利; AU Australia/澳大利亚; BE Belgium/比利时; BG Bulgaria/保加利亚; BR Brazil/巴西
BY Belarus/白俄罗斯; CA Canada/加拿大; CH Switzerland/瑞士; CL Chile/智利
CN China/中国/中国大陆/中国发明/CNIPA/PRC; CO Colombia/哥伦比亚; CR Costa Rica/哥斯达黎加
CS Czechoslovakia/捷克斯洛伐克; CU Cuba/古巴; CY Cyprus/塞浦路斯; CZ Czechia/捷克/Czech Republic
DD East Germany/民主德国; DE Germany/德国; DK Denmark/丹麦; DO Dominican Republic/多米尼加
DZ Algeria/阿尔及利亚; EA Eurasian Patent Office/欧亚专利局/EAPO; EC Ecuador/厄瓜多尔; EE Estonia/爱沙尼亚
EG Egypt/埃及; EM EUIPO/欧盟知识产权局; EP European Patent Office/欧洲专利局/EPO/欧洲/欧专局/欧洲专利局(EPO)
ES Spain/西班牙; FI Finland/芬兰; FR France/法国; GB United Kingdom/英国/UK; GC GCC Patent Office/海合会专利局
GE Georgia/格鲁吉亚; GR Greece/希腊; GT Guatemala/危地马拉; HK Hong Kong/中国香港/香港; HR Croatia/克罗地亚
HU Hungary/匈牙利; ID Indonesia/印度尼西亚; IE Ireland/爱尔兰; IL Israel/以色列; IN India/印度; IR Iran/伊朗
IS Iceland/冰岛; IT Italy/意大利; JO Jordan/约旦; JP Japan/日本/JPO; KE Kenya/肯尼亚
KG Kyrgyzstan/吉尔吉斯斯坦; KR South Korea/韩国/Korea/Republic of Korea/KIPO; KZ Kazakhstan/哈萨克斯坦
LT Lithuania/立陶宛; LU Luxembourg/卢森堡; LV Latvia/拉脱维亚; MA Morocco/摩洛哥; MC Monaco/摩纳哥
MD Moldova/摩尔多瓦; ME Montenegro/黑山; MN Mongolia/蒙古; MO Macao/中国澳门/澳门/Macau; MT Malta/马耳他
MX Mexico/墨西哥; MY Malaysia/马来西亚; NL Netherlands/荷兰; NO Norway/挪威; NZ New Zealand/新西兰
OA OAPI/非洲知识产权组织; PA Panama/巴拿马; PE Peru/秘鲁; PH Philippines/菲律宾; PL Poland/波兰
PT Portugal/葡萄牙; RO Romania/罗马尼亚; RS Serbia/塞尔维亚; RU Russia/俄罗斯/Russian Federation
SA Saudi Arabia/沙特阿拉伯; SE Sweden/瑞典; SG Singapore/新加坡; SI Slovenia/斯洛文尼亚; SK Slovakia/斯洛伐克
SM San Marino/圣马力诺; SU Soviet Union/苏联; TH Thailand/泰国; TN Tunisia/突尼斯; TR Türkiye/土耳其/Turkey
TW Taiwan/中国台湾/台湾; UA Ukraine/乌克兰; US United States/美国/USA/USPTO/United States of America
UY Uruguay/乌拉圭; UZ Uzbekistan/乌兹别克斯坦; VN Vietnam/越南
WO WIPO (PCT)/世界知识产权组织/WIPO/PCT/世界知识产权组织(WIPO); YU Yugoslavia/南斯拉夫; ZA South Africa/南非
"""
_NAMES = {entry[:2]: entry[3:].split("/") for entry in re.split("; |\n", _OFFICES.strip())}
"""By code: the English name, the Chinese one, and any others."""
_CODES = {name_key(name): code for code, names in _NAMES.items() for name in (code, *names)}
_BETWEEN = re.compile(r"[;；|｜\n、]")
# Up to four letters may follow the code, as in USRE45678 and JPWO2020123456.
_NUMBER = re.compile(r"([A-Z]{2})[ -]?[A-Z]{0,4}[ -]?\d{2}")


def offices_in(cell: str) -> list[str]:
    """Their codes. An office that is not known keeps its name."""
    names = (name.strip() for name in _BETWEEN.split(cell))
    return [_CODES.get(name_key(name), name) for name in names if any(map(str.isalpha, name))]


def offices_of_numbers(cell: str) -> list[str]:
    """By the prefix of each publication number. ZL is that of a granted Chinese patent."""
    numbers = _BETWEEN.split(unicodedata.normalize("NFKC", cell).upper())
    codes = (found[1].replace("ZL", "CN") for each in numbers if (found := _NUMBER.match(each.strip())))
    return [code for code in codes if code in _NAMES]


def office_name(office: str, language: str) -> str:
    return _NAMES[office][language == "zh"] if office in _NAMES else office
