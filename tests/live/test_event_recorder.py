from msgspec.json import encode

from gangline.dialects.pods import decode_pod
from gangline.live.event_recorder import EventRecorder
from gangline.testing import pod


class Server:
    def __init__(self):
        self.about = []

    async def request(self, method, path, body):
        self.about.append(body["involvedObject"]["name"])


async def test_in_a_burst_every_lone_pod_gets_its_event_and_the_latest_members_do():
    recorder = EventRecorder(server := Server(), "gangline", lambda: None)
    for number in range(1500):
        for name in (f"lone-{number}", f"member-{number}"):
            recorder.scheduled(decode_pod(encode(pod(name))), "n", in_gang="member" in name)
    while recorder.waiting(routine_too=True):
        await recorder.write_next()
    lone, members = (f"lone-{x}" for x in range(1500)), (f"member-{x}" for x in range(500, 1500))
    assert server.about == [*lone, *members]
