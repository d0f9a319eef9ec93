"""clues make and clues shell over real SSH, as a user who can read neither the inventory nor the store."""

from tests.lab.cluster import numbered_nodes
from tests.lab.sharing import Users
from tests.support import need_programs, slow
from tests.terminal import Terminal

PROJECT = {
    "Makefile": "primes: main.o sieve.o\n\t$(CC) -o $@ $^\n"
    "%.o: %.c sieve.h\n\t$(CC) -Wall -Werror -c $< && echo $$(hostname) $$(id -un) >$@.by\n",
    "sieve.h": "int primes_below(int limit);\n",
    "sieve.c": """#include "sieve.h"
        static char crossed[1 << 16];
        int primes_below(int limit) {
            int count = 0;
            for (int n = 2; n < limit; n++) {
                if (crossed[n]) continue;
                count++;
                for (int multiple = 2 * n; multiple < limit; multiple += n) crossed[multiple] = 1;
            }
            return count;
        }\n""",
    "main.c": """#include <stdio.h>
        #include "sieve.h"
        int main(void) { printf("%d primes\\n", primes_below(1000)); }\n""",
    "remote-list": "hostname/hname==n2\n",
}


def test_c_project_builds_on_several_hosts_and_runs_from_the_shell(start_lab):
    need_programs("gcc", "make")
    users = Users(start_lab(numbered_nodes(2)), clues_idle_time="1h")
    project = users.lab.dir / "my project"
    project.mkdir()
    project.chmod(0o777)
    for name, text in PROJECT.items():
        (project / name).write_text(text)
    users.clues("make", "-j2", "-C", project)
    assert {each.read_text() for each in project.glob("*.by")} == {"n1 alice\n", "n2 alice\n"}

    argv = ["shell", "--norc", "--remote-list", project / "remote-list"]
    with Terminal(argv, lambda words, **options: users.start(*words, **options)) as terminal:
        for typed, shown in [
            ("cd 'my project'; export WORD=carried; echo listed:$(hostname)", "listed:n2"),
            ("sh -c 'echo $(hostname) $WORD $(./primes)' @n1", "n1 carried 168 primes"),
            ("@n2 uname -n | tr n N", "N2"),
            ("[[ $(@local hostname) == $HOSTNAME ]] && echo stayed:$?", "stayed:0"),
        ]:
            terminal.type(f"{typed}\r")
            terminal.expect(shown)
            terminal.expect("$ ")
        terminal.type("exit 4\r")
        assert terminal.process.wait(30) == 4


@slow
def test_build_in_a_directory_that_no_host_has_fails_and_does_not_wait(start_lab):
    users = Users(start_lab(numbered_nodes(1)), clues_idle_time="1h")
    (folder := users.lab.dir / "only here").mkdir()
    users.lab.ssh("n1", "sudo", "mount", "-t", "tmpfs", "none", str(folder))
    (folder / "sub").mkdir()
    (folder / "sub/Makefile").write_text("all:\n\tuname\n")
    done = users.clues("make", "-C", folder / "sub", check=False)
    assert done.returncode == 2 and "cannot enter the working directory" in done.stderr
