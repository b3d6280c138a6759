"""One spelling for the place that a platform shows beside a post."""

import re

_WRAPPING = re.compile(
    r"^(?:发布于|發佈於|发表于|来自|來自|(?:IP|ip)\s?(?:属地|屬地)?)[\s:：]*"
    r"|(?<=北京|上海|天津|重庆)市$|(?<=..)(?:省|壮族自治区|回族自治区|维吾尔自治区)$|(?<=西藏|蒙古)自治区$"
)


def region_name(spelt: str) -> str:
    """发布于 北京, 来自北京 and 北京市 are all 北京."""
    return _WRAPPING.sub("", spelt)
