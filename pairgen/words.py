"""Cutting Chinese and space-separated text into the words that may become keywords."""

import io
import re
import unicodedata
import warnings
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from paircore.errors import SettingsError
from paircore.languages import to_simplified
from paircore.settings.schema import ProfileSettings

if TYPE_CHECKING:
    import jieba

_HAN = re.compile(r"[\u4e00-\u9fd5]")
_SPACED_PIECE = re.compile(r"\w+(?:['-]\w+)*|\S")
# Numbers, dates and sums: 3.5, 10%, 2nd, 20mm, 2013年, 三个 (but not 5g or 3d); and masked names: 张某.
_NOISE = re.compile(
    r"[\W\d_]+|\d+(st|nd|rd|th)|[\d.%-]{2,}[a-z]{1,3}"
    r"|第?[\d零一二两三四五六七八九十百千万几多]+[个种条项次年月日元]?|.*某.*"
)

_CHINESE_STOP_WORDS = """
    本发明 发明 实用新型 本实用新型 申请 本申请 公开 涉及 提供 提出 属于 所述 上述 前述 该方法 一种
    包括 包含 含有 具有 设有 设置 用于 用以 采用 使用 利用 通过 进行 实现 得到 获得 形成 构成 组成 位于 连接
    方法 装置 步骤 技术 领域 方案 特征 在于 效果 优点 有益 解决 现有 问题 能够 可以 有效 提高 方式 过程 情况
    本文 文章 研究 分析 探讨 结果 表明 目的 结论 介绍 主要 方面 基于 根据 按照 针对 对于 关于 由于 为了 作为
    以及 及其 或者 并且 而且 但是 因此 因为 所以 如果 虽然 从而 进而 然后 同时 此外 另外 其中 其他 其它 使得
    我们 你们 他们 它们 自己 这个 那个 这些 那些 这种 这样 该种 每个 各个 各种 一些 一定 一直 若干 至少 任意
    之间 之后 之前 以上 以下 如下 分别 相应 对应 相关 不同 已经 没有 是否 还是 就是 不是 什么 怎么 如何 非常
    进一步 特别 尤其 具体 目前 首先 其次 最后 一端 另一端 一侧 两侧 有限公司 实施 实施例 应用 用途 制备方法
    存储介质 计算机设备 优异 良好 采取 处于 引起 带来 为例 一类 随着 予以 不可避免 重要 显著 明显 大大
"""
_ENGLISH_STOP_WORDS = """
    about above after again all also am an and another any are as at be because been before being below
    between both but by can could did do does doing during each either for from further had has have having
    he her here him his how however if in into is it its itself just may me might more most much must my no
    nor not of off on once one only onto or other our out over own please same shall she should so some such
    than that the their them then there these they this those through to too two under until upon us very via
    was we were what when where whether which while who whom why will with within would you your
    aren't can't couldn't didn't doesn't don't hasn't haven't i'd i'll i'm i've isn't wasn't won't
    according apparatus based claim comprise comprises comprising configured disclosed discloses embodiment
    embodiments first include includes including invention least method plurality present provided provides
    relates said second thereby thereof wherein get got know like need tell want hello hi thanks
"""


class WordSplitter:
    """Segments text into words, with the user's dictionary and stop words."""

    def __init__(self, settings: ProfileSettings) -> None:
        self._user_dictionary = read_list(settings.user_dictionary, "profiles.user_dictionary")
        own_stop_words = read_list(settings.stop_words, "profiles.stop_words")
        self._stop_words = frozenset(f"{_CHINESE_STOP_WORDS} {_ENGLISH_STOP_WORDS} {own_stop_words}".split())

    def words(self, text: str) -> list[str]:
        """The words in order and in lower case, less stop words, noise and single characters."""
        return list(filter(self.is_word, self.pieces(text)))

    def pieces(self, text: str) -> list[str]:
        """All words and punctuation marks, in order and in lower case."""
        text = normalise(text)
        if has_chinese(text):
            return [piece for piece in self.cut(text) if not piece.isspace()]
        return [piece.removesuffix("'s") for piece in _SPACED_PIECE.findall(text)]

    def cut(self, text: str) -> list[str]:
        """Just as they are written, so that they can be joined again."""
        return _tokenizer(self._user_dictionary).lcut(text) if has_chinese(text) else text.split()

    def is_word(self, piece: str) -> bool:
        return len(piece) > 1 and piece not in self._stop_words and not _NOISE.fullmatch(piece)


def has_chinese(text: str) -> bool:
    return _HAN.search(text) is not None


def normalise(text: str) -> str:
    return to_simplified(unicodedata.normalize("NFKC", text)).lower().replace("’", "'")


def read_list(path: Path | None, setting: str) -> str:
    if path is None:
        return ""
    try:
        return normalise(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(
            f"{path}: can't read the file ({error.strerror}). Correct or remove `{setting}`."
        ) from error
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path}: `{setting}` is not UTF-8. Save the file as UTF-8.") from error


@lru_cache(maxsize=1)
def _tokenizer(user_dictionary: str) -> "jieba.Tokenizer":
    with warnings.catch_warnings():
        # jieba's source has invalid escapes and imports the deprecated pkg_resources.
        warnings.simplefilter("ignore")
        import jieba

    tokenizer = jieba.Tokenizer()
    # `initialize()` would log to stderr and trust a cache in the shared temp folder.
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    tokenizer.load_userdict(io.StringIO(user_dictionary))
    return tokenizer
