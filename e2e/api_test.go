package e2e_test

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
)

func TestTheAPIAnswersThroughANewTokenAndADrain(t *testing.T) {
	t.Parallel()
	serving := func(token string) harness.Setup {
		return harness.Setup{More: "host {\nlisten = \"127.0.0.1:0\"\ntoken = \"" + token + "\"\n}"}
	}
	const first, second = "first-0123456789", "second-0123456789"
	f := harness.NewFleet(t, harness.Redis, serving(first))
	h := f.Start()
	h.AwaitLog("tls=false")
	address := regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(h.Log())[1]
	call := func(token, method, path, body string) string {
		request, _ := http.NewRequest(method, "http://"+address+path, strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+token)
		request.Close = true
		answer, err := http.DefaultClient.Do(request)
		if err != nil {
			return err.Error()
		}
		defer answer.Body.Close()
		data, _ := io.ReadAll(answer.Body)
		return string(data)
	}
	waited, payload := make(chan string, 1), script.Script{Await: f.Path("go")}.Payload()
	go func() {
		waited <- call(first, "POST", "/v1/jobs?wait=5m&queue="+harness.Queue, `{"id":"a","payload":`+string(payload)+"}")
	}()
	f.AwaitRun("a", 1)

	f.Configure(serving(second))
	h.Signal(syscall.SIGHUP)
	h.AwaitLog("host reloaded")
	wantContains(t, call(first, "GET", "/v1/queues", ""), "unauthorized")
	h.Signal(syscall.SIGTERM)
	h.AwaitLog("host draining")
	wantContains(t, call("", "GET", "/readyz", ""), "not_ready")
	wantContains(t, call(second, "GET", "/v1/queues", ""), `"running":1`)
	f.Write("go", "")
	finished := <-waited
	h.AwaitSuccess()
	want(t, "the answer", finished, f.CLI("jobs", "show", harness.Queue, "a", "--json"))
}

func TestSystemdHearsOfTheHostsLife(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.SQLite, harness.Setup{})
	dir, err := os.MkdirTemp("", "notify") // the test's own folder is too long for a socket's name
	f.Must(err)
	defer os.RemoveAll(dir)
	socket, err := net.ListenPacket("unixgram", filepath.Join(dir, "s"))
	f.Must(err)
	defer socket.Close()
	f.Must(socket.SetDeadline(time.Now().Add(poll.Timeout)))
	f.Env = append(f.Env, "NOTIFY_SOCKET="+socket.LocalAddr().String(), "WATCHDOG_USEC=2000000", "WATCHDOG_PID=")
	await := func(start string) {
		for message := make([]byte, 256); ; {
			n, _, err := socket.ReadFrom(message)
			if f.Must(err); strings.HasPrefix(string(message[:n]), start) {
				return
			}
		}
	}
	h := f.Launch()
	await("READY=1")
	await("WATCHDOG=1")
	h.Signal(syscall.SIGHUP)
	await("RELOADING=1\nMONOTONIC_USEC=")
	await("READY=1")
	h.Signal(syscall.SIGTERM)
	await("STOPPING=1")
	h.AwaitSuccess()
}
