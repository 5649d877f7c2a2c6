"""The faults. Each method injects one, and returns whether it struck anything."""

import json
import re
import signal
import time
from contextlib import contextmanager

from gangline.testing import wait_for

# How many of each kind are in every forty.
DECK = {
    "kill": 1,
    "kill_mid_bind": 3,
    "kill_mid_delete": 1,
    "pause_past_lease": 1,
    "terminate_mid_bind": 1,
    "terminate_with_lag": 1,
    "restart_api_server": 1,
    "blackout": 1,
    "cut_connections": 1,
    "expire_watch": 1,
    "lag_watch": 1,
    "server_errors": 3,
    "throttle": 2,
    "refuse_bind_briefly": 3,
    "refuse_bind_past_deadline": 3,
    "drop_replies": 4,
    "delay_request": 2,
    "delay_replies": 2,
    "kubelet_rejects": 3,
    "delete_member_mid_bind": 2,
    "delete_node_mid_bind": 1,
    "delete_running_member": 2,
}

_BIND = r"^POST \S+/binding$"
# Every gang has a rank 1, and its other binds go on while that one is held.
_SECOND_BIND = r"^POST \S+/pods/gang\d+-1-\d+/binding$"
_DELETE = r"^DELETE \S+/pods/[^?]+$"
_ON_PODS = r"^\w+ \S+/pods/"
_POD_WATCH = r"^GET /api/v1/pods\?.*watch=true"

_AIM_SECONDS = 10
_HANDOVER_SECONDS = 3
_FAILOVER_SECONDS = 120


class Faults:
    def __init__(self, control_plane, proxy, replicas, churn, random, release_after, grace):
        self._control_plane, self._proxy = control_plane, proxy
        self._replicas, self._churn = replicas, churn
        self._random, self._release_after = random, release_after
        # Longer than the checker allows, so that only a release can end a half-start in time.
        self._past_deadline = release_after + grace + 1

    def inject(self, kind):
        self.await_leader()
        return getattr(self, kind)()

    def await_leader(self):
        replicas = self._replicas
        return wait_for(
            replicas.leader, "a leader", timeout=_FAILOVER_SECONDS, check=replicas.check
        )

    def kill(self):
        self._strike(signal.SIGKILL)
        return True

    def kill_mid_bind(self):
        """The held bind is lost with its sender, or lands under the next leader."""
        with self._holding(_SECOND_BIND) as (held, pod):
            if pod:
                self._strike(signal.SIGKILL)
                if self._random.random() < 0.5:
                    held.status = 503
                    self._perhaps_bar(pod)
                self.await_leader()
        return bool(pod)

    def kill_mid_delete(self):
        """In a release or an eviction. A refused bind sees to it that one comes."""
        self._refuse_bind(self._past_deadline)
        with self._holding(_DELETE) as (_, pod):
            if pod:
                self._strike(signal.SIGKILL)
                self.await_leader()
        return bool(pod)

    def pause_past_lease(self):
        with self._holding(_SECOND_BIND):
            paused = self._strike(signal.SIGSTOP)
            try:
                self.await_leader()
            finally:
                paused.send_signal(signal.SIGCONT)
        paused.wait_for_exit()
        return True

    def terminate_mid_bind(self):
        with self._holding(_SECOND_BIND) as (_, pod):
            if pod:
                leader = self._strike(signal.SIGTERM)
                wait_for(lambda: '"Stopping"' in leader.log or not leader.running)
        return bool(pod)

    def terminate_with_lag(self):
        """The standby gets the Lease before its watch has shown the leader's last binds."""
        with self._holding(_SECOND_BIND) as (_, pod):
            lag = self._proxy.lag_replies(_POD_WATCH, _HANDOVER_SECONDS)
            self._strike(signal.SIGTERM)
        with self._replicas.cut_off():
            time.sleep(_HANDOVER_SECONDS)
        return bool(pod) and lag.hits > 0

    def restart_api_server(self):
        with self._replicas.cut_off(), self._holding(_SECOND_BIND):
            self._control_plane.restart_api_server()
        return True

    def blackout(self):
        """Every request fails, the Lease's too, for less than the renew deadline or for more."""
        with self._replicas.cut_off():
            fault = self._proxy.refuse("", 503)
            time.sleep(self._random.uniform(0.5, 2.5))
            fault.stop()
        return fault.hits > 0

    def cut_connections(self):
        with self._holding(_SECOND_BIND):
            self._proxy.cut_connections()
        return True

    def expire_watch(self):
        fault = self._proxy.refuse(_POD_WATCH, 410, times=1)
        self._proxy.cut_connections()
        return self._await_hit(fault)

    def lag_watch(self):
        with self._replicas.cut_off():
            return self._lag(_POD_WATCH)

    def delay_replies(self):
        return self._lag(_ON_PODS)

    def server_errors(self):
        status, times = self._random.choice((500, 503, 504)), self._random.randint(1, 8)
        return self._await_hit(self._proxy.refuse(_ON_PODS, status, times=times))

    def throttle(self):
        times = self._random.randint(1, 4)
        return self._await_hit(self._proxy.refuse(_ON_PODS, 429, retry_after=1, times=times))

    def drop_replies(self):
        pattern = self._random.choice((_BIND, _BIND, _ON_PODS))
        return self._await_hit(self._proxy.drop_reply(pattern, times=self._random.randint(1, 4)))

    def delay_request(self):
        return self._await_hit(self._proxy.delay(_BIND, self._random.uniform(0.5, 2), times=1))

    def refuse_bind_briefly(self):
        return self._refuse_bind(self._random.uniform(0.1, 0.8) * self._release_after)

    def refuse_bind_past_deadline(self):
        return self._refuse_bind(self._past_deadline)

    def kubelet_rejects(self):
        with self._holding(_SECOND_BIND) as (_, pod):
            if not pod:
                return False
            self._churn.to_reject.add(pod)
            self._perhaps_bar(pod)
        return _soon(lambda: pod not in self._churn.to_reject)

    def delete_member_mid_bind(self):
        with self._holding(_SECOND_BIND) as (_, pod):
            if pod:
                self._perhaps_bar(pod)
                self._churn.delete_pods(pod)
        return bool(pod)

    def delete_node_mid_bind(self):
        with self._holding(_SECOND_BIND) as (_, pod):
            if pod:
                bodies = wait_for(lambda: self._proxy.bodies(f"/{pod}/binding$"))
                self._churn.replace_node(json.loads(bodies[-1])["target"]["name"])
        return bool(pod)

    def delete_running_member(self):
        """Its gang stays short past the deadline, and having started must not be released."""
        if gang := _soon(self._churn.running_gang):
            self._bar(f"{gang}-1-0", self._past_deadline)
            self._churn.delete_pods(f"{gang}-1-")
        return bool(gang)

    def _strike(self, number):
        leader = self.await_leader()
        leader.struck = True
        leader.process.send_signal(number)
        return leader.process

    @contextmanager
    def _holding(self, pattern):
        """Catches the next such request, and gives its pod's name, or None if none came."""
        fault = self._proxy.hold(pattern, times=1)
        try:
            request = _soon(lambda: self._proxy.caught(fault))
            yield fault, request and re.search(r"/pods/([^/]+)", request)[1]
        finally:
            fault.stop()

    def _refuse_bind(self, seconds):
        """As an admission webhook would."""
        with self._holding(_SECOND_BIND) as (held, pod):
            if pod:
                held.status = 403
                self._bar(pod, seconds)
        return bool(pod)

    def _bar(self, pod, seconds):
        """Refuse to bind the pod, or any that replaces it, for this long apart from outages."""
        until = self._replicas.uptime + seconds
        binds = rf"/pods/{pod.rpartition('-')[0]}-\d+/binding"
        self._proxy.refuse_until(binds, 403, lambda: self._replicas.uptime >= until)

    def _perhaps_bar(self, pod):
        if self._random.random() < 0.5:
            self._bar(pod, self._past_deadline)

    def _lag(self, pattern):
        seconds = self._random.uniform(0.5, 2)
        lag = self._proxy.lag_replies(pattern, seconds)
        time.sleep(seconds)
        return lag.hits > 0

    def _await_hit(self, fault):
        _soon(lambda: fault.hits >= fault.times)
        fault.stop()
        return fault.hits > 0


def _soon(condition):
    try:
        return wait_for(condition, "a target", timeout=_AIM_SECONDS)
    except TimeoutError:
        return None
