package faults_test

import (
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/internal/store/postgres/postgrestest"
)

func TestPostgresRestartsUnderLoad(t *testing.T) {
	t.Parallel()
	postgrestest.Need(t, postgrestest.URLVariable)
	// Other tests use the shared server, so this one has its own to crash.
	programs, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if len(programs) == 0 {
		programs = []string{filepath.Dir(s4.NeedTool(t, "initdb"))}
	}
	folder, err := os.MkdirTemp("", "safe4-postgres-")
	s4.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	owner := ownerOf(t, folder)
	run := func(program string, args ...string) {
		command := exec.Command(filepath.Join(programs[len(programs)-1], program), append([]string{"-D", folder}, args...)...)
		command.Dir, command.SysProcAttr = "/", &syscall.SysProcAttr{Credential: owner}
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", program, err, output)
		}
	}
	start := func() {
		run("pg_ctl", "-l", folder+"/log", "-o", "-c listen_addresses= -k "+folder, "-t", "120", "start")
	}
	run("initdb", "-U", "postgres", "-A", "trust", "--no-sync")
	start()
	t.Cleanup(func() { run("pg_ctl", "-m", "immediate", "stop") })

	seller := s4.NewSeller(t)
	server := startReplicas(t, 1, "postgres://postgres@/postgres?host="+folder, s4.Config{Limits: roomy})[0]
	free := seller.Handle("/free", func(http.ResponseWriter, *http.Request) {})
	load := startLoad(t, server, seller)
	for _, mode := range []string{"immediate", "fast"} {
		awaitMore(t, "payments", &load.delivered, 50)
		run("pg_ctl", "-m", mode, "stop")
		awaitMore(t, "a 503", &load.unavailable, 1)
		server.Agent(t, s4.Egress, s4.AgentToken).Get(free).Expect(http.StatusOK, "")
		start()
	}
	awaitMore(t, "payments to resume", &load.delivered, 50)
	load.stop()
	server.Restart() // so that no payment is still on its way
	audit(t, server, seller)
}

// ownerOf gives a folder to a user that PostgreSQL will run as, which root is not.
func ownerOf(t *testing.T, folder string) *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	s4.Must(t, err)
	id, err := strconv.Atoi(nobody.Uid)
	s4.Must(t, err)
	s4.Must(t, os.Chown(folder, id, id))
	return &syscall.Credential{Uid: uint32(id), Gid: uint32(id)}
}

func TestAFullDiskStopsPaymentsAndNotTheProcess(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=160m"); err != nil && os.Getenv("CI") == "true" && os.Geteuid() == 0 {
		t.Fatal(err)
	} else if err != nil {
		t.Skipf("a small disk takes the right to mount one: %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	seller := s4.NewSeller(t)
	server := s4.Start(t, s4.Config{Safe4: "data " + disk, Limits: roomy}.String())
	server.Data = disk
	free := seller.Handle("/free", func(http.ResponseWriter, *http.Request) {})
	load := startLoad(t, server, seller)
	awaitMore(t, "payments", &load.delivered, 50)

	filler, err := os.Create(filepath.Join(disk, "filler"))
	s4.Must(t, err)
	fill := func(mebibytes int) {
		for chunk := make([]byte, 1<<20); mebibytes > 0 && err == nil; mebibytes-- {
			_, err = filler.Write(chunk)
		}
	}
	fill(100)
	awaitMore(t, "a 503", &load.unavailable, 1)
	fill(100) // to the last byte
	awaitMore(t, "more 503s", &load.unavailable, 20)
	server.Agent(t, s4.Egress, s4.AgentToken).Get(free).Expect(http.StatusOK, "")

	s4.Must(t, filler.Truncate(0))
	s4.Must(t, filler.Close())
	awaitMore(t, "payments to resume", &load.delivered, 50)
	load.stop()
	server.Restart() // so that no payment is still on its way
	audit(t, server, seller)
}
