"""oned's XML-RPC API, served on loopback."""

import xmlrpc.client
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

from clues_engine.model.scheduler import OpenNebulaAccess
from tests.contract.cluster import BaseDouble, Refused

PASSWORD = "hunter2"
SESSION = f"clues:{PASSWORD}"


def tags(**fields):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in fields.items())


def cdata(text):
    return "<![CDATA[{}]]>".format(text.replace("]]>", "]]]]><![CDATA[>"))


def host_xml(number, name, state=2, cpu=400, memory_mb=4000, used_cpu=0, used_mb=0, vms=(), template="", share=""):
    share += tags(MEM_USAGE=used_mb * 1024, CPU_USAGE=used_cpu, MAX_MEM=memory_mb * 1024, MAX_CPU=cpu)
    return tags(
        HOST=tags(ID=number, NAME=name, STATE=state, CLUSTER_ID=0, CLUSTER="default")
        + tags(HOST_SHARE=share + tags(RUNNING_VMS=len(vms)), VMS="".join(tags(ID=each) for each in vms))
        + tags(TEMPLATE=template + tags(HYPERVISOR="kvm", VCENTER_PASSWORD=PASSWORD))
    )


def vm_xml(number, state=1, lcm=0, cpu=1, memory_mb=100, hosts=(), name="vm", template="", user="", seq=0, resched=0):
    """`hosts` has the ID and name in each history record."""
    records = (tags(HISTORY=tags(SEQ=n, HOSTNAME=host, HID=hid)) for n, (hid, host) in enumerate(hosts, seq))
    template += tags(AUTOMATIC_REQUIREMENTS=cdata("(CLUSTER_ID = 0) & !(PUBLIC_CLOUD = YES)"))
    return tags(
        VM=tags(ID=number, UNAME="ada", GNAME="users", NAME=cdata(name), STATE=state, LCM_STATE=lcm, RESCHED=resched)
        + tags(TEMPLATE=template + tags(CPU=cpu, MEMORY=memory_mb, CONTEXT=tags(ROOT=PASSWORD)), USER_TEMPLATE=user)
        + tags(STIME=1700000000, HISTORY_RECORDS="".join(records))
    )


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        params, method = xmlrpc.client.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = self.server.double.respond(method, *params)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Double(BaseDouble):
    """Each call is the method of its name, with underscores for dots."""

    manager = "opennebula"

    def __init__(self, cluster):
        super().__init__(cluster)
        self.version, self.group, self.zone, self.cluster_template = "6.10.0", 0, "", ""
        self.is_scheduling = True  # it has looked at each pending VM, and found no host
        self.tls = None
        self.calls = []

    def install(self, monkeypatch, tmp_path):
        server = HTTPServer(("127.0.0.1", 0), Handler)
        server.double = self
        if self.tls:
            server.socket = self.tls.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setattr(_Stopper(server), "is_running", True)
        (tmp_path / "one_auth").write_text(f"{SESSION}\n")
        url = f"{'https' if self.tls else 'http'}://127.0.0.1:{server.server_port}/RPC2"
        return OpenNebulaAccess(url=url, auth_file=str(tmp_path / "one_auth"))

    def respond(self, method, session, *params):
        self.calls.append(method)
        try:
            if session != SESSION:
                reply = [False, f"[{method}] User couldn't be authenticated, aborting call.", 0x0100]
            elif self.failure:
                raise Refused(self.failure)
            else:
                value = getattr(self, method.replace(".", "_"))(*params)
                reply = [True, value.decode(errors="surrogateescape") if isinstance(value, bytes) else value, 0]
        except Refused as refusal:
            reply = [False, f"[{method}] {refusal}", 0x0800]
        return xmlrpc.client.dumps((reply,), methodresponse=True).encode(errors="surrogateescape")

    def one_system_version(self):
        return self.version

    def one_user_info(self, number):
        return tags(USER=tags(ID=5, GID=1, GROUPS=tags(ID=1) + tags(ID=self.group), NAME="clues", PASSWORD=PASSWORD))

    def one_zonepool_info(self):
        return tags(ZONE_POOL=tags(ZONE=tags(ID=0, SERVER_POOL=self.zone)))

    def one_clusterpool_info(self):
        return tags(CLUSTER_POOL=tags(CLUSTER=tags(ID=0, NAME="default", TEMPLATE=self.cluster_template)))

    def one_hostpool_info(self):
        running, hosts = self.cluster.running(), []
        for number, each in enumerate(self.cluster.machines.values()):
            tasks = running[each.name]
            state = 77 if each.odd else 4 if each.closed else 2 if each.up else 3
            used = sum(task.cpus for task in tasks) * 100, sum(task.memory_mb for task in tasks)
            error = "" if each.up else tags(ERROR=f"Error monitoring Host {each.name}")
            vms = [task.id for task in tasks]
            hosts.append(host_xml(number, each.name, state, each.cpus * 100, each.memory_mb, *used, vms, error))
        return self.listing(tags(HOST_POOL="".join(hosts)))

    def one_vmpool_infoextended(self, *query):
        assert query == (-2, -1, -1, -1)
        numbers, vms = {name: number for number, name in enumerate(self.cluster.machines)}, []
        for task in self.cluster.tasks:
            states = (3, 3) if task.node else (2 if task.held else 1, 0)
            hosts = [(numbers[task.node], task.node)] if task.node else []
            verdict = tags(SCHED_MESSAGE="No host has room") if self.is_scheduling and states[0] == 1 else ""
            vms.append(vm_xml(task.id, *states, task.cpus, task.memory_mb, hosts, task.name, user=verdict))
        return self.listing(tags(VM_POOL="".join(vms)))

    def one_host_status(self, number, status):
        self.change(list(self.cluster.machines)[number], closed={0: False, 1: True}[status])
        return number


class _Stopper:
    """Ends the server when monkeypatch undoes its work."""

    def __init__(self, server):
        self._server = server

    def _set(self, is_running):
        if not is_running:
            self._server.shutdown()
            self._server.server_close()

    is_running = property(lambda _: False, _set)
