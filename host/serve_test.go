package host_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.yaml.in/yaml/v3"

	"github.com/hostler-dev/hostler/host"
	"github.com/hostler-dev/hostler/host/event"
)

const apiToken = "0123456789abcdef"

func hostBlock(more string) string { return fmt.Sprintf("host {\ntoken = %q\n%s\n}\n", apiToken, more) }

// ask posts body to a mounted handler, or gets path if body is empty.
func ask(h *host.Host, path, body string) (int, string) {
	r, w := httptest.NewRequest(http.MethodGet, path, strings.NewReader(body)), httptest.NewRecorder()
	if r.Header.Set("Authorization", "Bearer "+apiToken); body != "" {
		r.Method = http.MethodPost
	}
	h.Handler().ServeHTTP(w, r)
	return w.Code, w.Body.String()
}

func awaitAnswer(t *testing.T, h *host.Host, path string, status int, part string) string {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if code, body := ask(h, path, ""); code == status && strings.Contains(body, part) {
			return body
		} else if time.Now().After(deadline) {
			t.Fatalf("%s: got %d %s; want %d with %s", path, code, body, status, part)
		}
	}
}

func TestHealthFailsWhileALoopIsStuck(t *testing.T) {
	for kind, loop := range map[event.Kind]string{event.JobStarted: "a worker of executor", event.JobDone: "the completion loop"} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			blocked, unblock := context.WithCancel(t.Context())
			h := host.New(parse(t, "memory:", hostBlock("")), host.Options{Logger: hclog.NewNullLogger(), OnEvent: func(e event.Event) {
				if e.Kind == kind {
					<-blocked.Done()
				}
			}})
			var run sync.WaitGroup
			run.Go(func() { _ = h.Run(t.Context()) })
			t.Cleanup(run.Wait)
			awaitAnswer(t, h, "/healthz", 200, "ok")
			ask(h, "/v1/jobs", `{"queue":"greetings","payload":1}`)
			awaitAnswer(t, h, "/healthz", 503, loop)
			unblock()
			awaitAnswer(t, h, "/healthz", 200, "ok")
		})
	}
}

func TestMetricsCountJobsAndAreThoseOfTheAlertsAndTheManual(t *testing.T) {
	t.Parallel()
	h := start(t, parse(t, "memory:", hostBlock("")+"schedule \"s\" {\ncron = \"@yearly\"\nqueue = \"greetings\"\n}")).Host
	awaitAnswer(t, h, "/readyz", 200, "ok")
	ask(h, "/v1/jobs?wait=1m", `{"queue":"greetings"}`)
	awaitAnswer(t, h, "/v1/workers", 200, `"by_queue":{"greetings":{"done":0,"failed":1,"dead":1}}`)
	scrape := awaitAnswer(t, h, "/metrics", 200, `hostler_queue_jobs{queue="greetings",state="dead"} 1`)
	for _, series := range []string{
		`hostler_jobs_total{outcome="failed",queue="greetings"} 1`, `hostler_job_failures_total{cause="error",queue="greetings"} 2`,
		`hostler_job_wait_seconds_count{queue="greetings"} 2`, `hostler_backend_up{backend="main"} 1`,
	} {
		if !strings.Contains(scrape, series+"\n") {
			t.Errorf("no %s", series)
		}
	}
	alerts, _ := os.ReadFile("../examples/deploy/alerts.yml")
	manual, _ := os.ReadFile("../docs/monitoring.md")
	var rules struct{ Groups []struct{ Name string } }
	if err := yaml.Unmarshal(alerts, &rules); err != nil || len(rules.Groups) == 0 {
		t.Fatalf("no alerts: %v", err)
	}
	for _, name := range regexp.MustCompile(`hostler_\w+[a-z]\b`).FindAllString(string(alerts)+string(manual), -1) {
		if !strings.Contains(scrape, "# TYPE "+name+" ") && !strings.Contains(scrape, "\n"+name+"{") {
			t.Errorf("%s is not served", name)
		}
	}
	for _, match := range regexp.MustCompile(`# TYPE (hostler_\w+)`).FindAllStringSubmatch(scrape, -1) {
		if !strings.Contains(string(manual), "`"+match[1]+"`") {
			t.Errorf("%s is not in the manual", match[1])
		}
	}
}

func TestReloadsDropNoRequest(t *testing.T) {
	t.Parallel()
	h := start(t, parse(t, "memory:", hostBlock(""))).Host
	awaitAnswer(t, h, "/readyz", 200, "ok")
	h.Pause()
	var waits sync.WaitGroup
	for i := range 10 {
		waits.Go(func() {
			if code, body := ask(h, "/v1/jobs?wait=1m", `{"queue":"greetings","payload":1}`); code != 200 || !strings.Contains(body, "hello, 1") {
				t.Errorf("got %d %s", code, body)
			}
		})
		awaitAnswer(t, h, "/v1/queues/greetings", 200, fmt.Sprintf(`"ready":%d,`, i+1))
		if err := h.Reload(parse(t, "memory:", hostBlock("")+fmt.Sprintf(`queue "q%d" {}`, i))); err != nil {
			t.Error(err)
		}
	}
	awaitAnswer(t, h, "/v1/queues/q9", 200, "")
	h.Resume()
	waits.Wait()
}

func TestAReloadTakesUpACertificateOnTheSamePort(t *testing.T) {
	t.Parallel()
	const listen = "listen = \"127.0.0.1:0\"\n"
	donor, file := httptest.NewTLSServer(nil), filepath.Join(t.TempDir(), "pair.pem")
	defer donor.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	pair := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(file, pair, 0o600); err != nil {
		t.Fatal(err)
	}
	h := start(t, parse(t, "memory:", hostBlock(listen))).Host
	awaitAnswer(t, h, "/readyz", 200, "ok")
	address := h.Addr().String()
	if err := h.Reload(parse(t, "memory:", hostBlock(fmt.Sprintf("%stls_cert = %q\ntls_key = %q", listen, file, file)))); err != nil {
		t.Fatal(err)
	}
	answer, err := donor.Client().Get("https://" + address + "/readyz")
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	if body, _ := io.ReadAll(answer.Body); answer.StatusCode != http.StatusOK {
		t.Errorf("got %s", body)
	}
}

func TestAPortThatIsTakenFailsTheStart(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	err = host.Run(t.Context(), parse(t, "memory:", hostBlock(fmt.Sprintf("listen = %q", taken.Addr()))), host.Options{Logger: hclog.NewNullLogger()})
	if err == nil || !strings.Contains(err.Error(), "cannot listen on "+taken.Addr().String()) {
		t.Errorf("got %v", err)
	}
}
