"""One reading of a file as ingest does it, with no Spark."""

from medsent_spark.privacy.paths import PrivatePaths
from medsent_spark.readers.records import Reject
from medsent_spark.readers.sources import find_sources
from medsent_spark.stages.ingest.file_state import ReadPlan
from medsent_spark.stages.ingest.originals import Originals
from medsent_spark.stages.ingest.posts import Post
from medsent_spark.stages.ingest.reading import LakeKnowledge, Withdrawal, read_file

KEY = b"key"


class Reading:
    def __init__(self, path, before=None, known=(), databases=None, **options):
        (source,) = find_sources([str(path)], databases)
        paths = PrivatePaths(KEY, [source.path])
        plan = ReadPlan(
            source,
            paths.shown(source.path),
            "Asia/Shanghai",
            before and before.state,
            imposed=options,
            author=paths.author(source.path),
        )
        *items, self.result = read_file(plan, LakeKnowledge(KEY, Originals(known)))
        self.state = self.result.state
        self.posts = [item for item in items if isinstance(item, Post)]
        self.texts = [post.text for post in self.posts]
        self.days = [post.created_at and str(post.created_at.date()) for post in self.posts]
        self.ids = {post.post_id for post in self.posts}
        self.rejects = [(item.line, item.reason) for item in items if isinstance(item, Reject)]
        self.withdrawn = {item.post_id for item in items if isinstance(item, Withdrawal)}
