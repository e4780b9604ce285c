package e2e_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

const dashboardToken = "dashboard-0123456789"

// markup would leave an element behind if a page took it for HTML.
func markup(where string) string { return "<blink>" + where + "</blink>" }

func TestDashboard(t *testing.T) {
	t.Parallel()
	const serving = "host {\nname = \"web-1\"\nlisten = \"127.0.0.1:0\"\ntoken = \"" + dashboardToken + "\"\n}\n"
	const yearly = "schedule \"yearly\" {\ncron = \"0 0 1 1 *\"\nqueue = \"parked\"\n}\n"
	f := harness.NewFleet(t, harness.Redis, harness.Setup{
		Executor: "workers = 1\ntimeout = \"1h\"\nkill_grace = \"10ms\"", Queue: "max_attempts = 1\nkeep_done = \"1h\"",
		More: serving + yearly + queueOn("parked", "", ""),
	})
	flaky := script.Script{FailUnless: f.Path("mended"), Result: markup("result")}.Payload()
	f.Add(
		job.Job{ID: "flaky-1", Payload: flaky}, job.Job{ID: "flaky-2", Payload: flaky},
		job.Job{ID: "marked", Kind: markup("kind"), Payload: fmt.Appendf(nil, `{"pad":%q,"log":%q,"permanent":%q,"n":9007199254740993}`,
			markup("payload"), markup("log"), markup("error"))},
		job.Job{ID: "slow", Payload: script.Script{Log: "half way", Progress: 0.5, Await: f.Path("never")}.Payload()},
		job.Job{Queue: "parked", ID: "a/b?c#d", Payload: []byte(markup("text"))},
	)
	site := dashboardOf(f.Start())
	worker := f.AwaitRun("slow", 1).PID
	for _, id := range []string{"flaky-1", "flaky-2", "marked"} {
		f.AwaitDead(harness.Queue, id)
	}
	b := newBrowser(t)

	b.do(chromedp.Navigate(site))
	b.signIn("wrong-0123456789")
	b.see("[role=alert]", "That token is wrong")
	b.signIn(dashboardToken)

	// The overview has the longest wait first.
	b.see(".tiles", "Running 1", "Dead 3", "in parked")
	b.see("tbody tr:first-child", "parked", "no workers")
	b.click("[aria-label='Pause parked']")
	b.see("tbody", "paused")
	want(t, "paused", f.Counts("parked").Paused, true)
	b.click("[aria-label='Resume parked']")
	b.see("[aria-label='Pause parked']")
	want(t, "paused", f.Counts("parked").Paused, false)

	b.click("tbody a[href='#/jobs?queue=parked']")
	b.see("tbody", "a/b?c#d", markup("text"))
	b.click("tbody a")
	b.see("[aria-label=Payload]", markup("text"))

	b.open("workers")
	b.see("main", "web-1", fmt.Sprint(worker), "MiB", "slow")
	b.click("tbody a")
	b.see("main", "50%", "half way")
	b.press("main", "Cancel")
	b.see("dialog", "Cancel this job?")
	want(t, "running before the answer", f.Counts(harness.Queue).Running, 1)
	b.press("dialog", "Cancel the job")
	b.see(".attempts", "cancelled")
	want(t, "the cause", f.AwaitDead(harness.Queue, "slow").Status.Errors[0].Cause, job.CauseCancelled)

	b.open("job?queue=work&id=marked")
	b.see("[aria-label=Payload]", markup("payload"), "9007199254740993")
	b.see(".attempts", markup("error"))
	b.see("[aria-label=Logs]", markup("log"))
	b.see(".facts", markup("kind"))

	// A group of errors is a filter, and a bulk change reaches only what that selects.
	b.open("dead?queue=work")
	b.see("#dead-jobs", markup("kind"), markup("error"), "4 jobs shown")
	b.see("#groups", markup("error"))
	b.see("#groups tbody tr:first-child", "2 error attempt 1 went wrong")
	b.click("#groups tbody a")
	b.see("#dead-jobs", "2 jobs shown")
	f.Write("mended", "")
	b.press("main", "Retry all matching")
	b.see("dialog", "Retry 2 jobs in work")
	want(t, "dead before the answer", f.Counts(harness.Queue).Dead, 4)
	b.press("dialog", "Retry 2 jobs")
	b.see(".toasts", "Retried 2 jobs")
	f.AwaitState(harness.Queue, "flaky-1", job.Done)
	f.AwaitState(harness.Queue, "flaky-2", job.Done)
	b.open("job?queue=work&id=flaky-1")
	b.see("[aria-label=Result]", markup("result"))

	b.open("dead?queue=work")
	b.click("[aria-label='Select marked']")
	b.press("main", "Delete 1 selected")
	b.press("dialog", "Delete 1 job")
	b.see("#dead-jobs", "slow", "1 job shown")
	want(t, "dead", f.Counts(harness.Queue).Dead, 1)

	b.open("schedules")
	b.see("tbody", "yearly", "0 0 1 1 *", "-01-01 00:00:00 UTC")
	b.press("main", "Fire now")
	b.press("dialog", "Fire")
	b.see(".toasts", "Fired yearly")
	want(t, "ready", f.Counts("parked").Ready, 2)

	b.press("header", "Sign out")
	b.see("form", "Sign in")
	b.wantConsole("openapi.yaml", "401")

	// Beanstalkd cannot list, and alone it has no registry.
	bare := harness.NewFleet(t, harness.Beanstalkd, harness.Setup{More: serving + queueOn("parked", "", "")})
	bare.Add(job.Job{Queue: "parked"})
	b.do(chromedp.Navigate(dashboardOf(bare.Start())))
	b.signIn(dashboardToken)
	b.see(".tiles", "Oldest wait unknown", "Ready 1")
	b.see(".pair", "This backend cannot answer")
	b.see("tbody", "unknown")
	b.see("[aria-label='Pause parked']:disabled")
	b.open("jobs?queue=parked")
	b.see("main", "Jobs", "This backend cannot answer")
	b.open("workers")
	b.see("main", "Workers", "This backend cannot answer")
	b.wantConsole("/v1/", "501")
}

func dashboardOf(h *harness.Host) string {
	h.AwaitLog("tls=false")
	return "http://" + regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(h.Log())[1] + "/"
}

// browser is one tab of Chromium. Each step waits for what it needs.
type browser struct {
	t       *testing.T
	tab     context.Context
	console chan chromedp.ConsoleMessage
}

func newBrowser(t *testing.T) *browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v; scripts/install-test-tools installs it", err)
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.WindowSize(1280, 1000), chromedp.Flag("no-sandbox", os.Getuid() == 0),
		chromedp.NoFirstRun, chromedp.DisableGPU, chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-sync", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	})...)
	t.Cleanup(stop)
	tab, closeTab := chromedp.NewContext(allocator)
	b := &browser{t: t, tab: tab, console: make(chan chromedp.ConsoleMessage)}
	messages, ended := chromedp.Console(tab), make(chan struct{})
	go func() {
		defer close(ended)
		for message, err := range messages {
			if err != nil {
				return
			}
			select {
			case b.console <- message:
			case <-tab.Done():
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-ended
	})
	return b
}

func inTab[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, poll.Timeout)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

func (b *browser) do(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	inTab(b, action)
}

// await evaluates a condition until it holds, and then checks that no markup has become an element.
func (b *browser) await(condition string) {
	b.t.Helper()
	for giveUp := time.Now().Add(poll.Timeout); !inTab(b, chromedp.Evaluate[bool]("Boolean("+condition+")")); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(giveUp) {
			b.t.Fatalf("never true: %s\nthe page says:\n%s", condition, inTab(b, chromedp.Evaluate[string]("document.body.innerText")))
		}
	}
	if inTab(b, chromedp.Evaluate[bool](`document.querySelector("blink") !== null`)) {
		b.t.Fatal("a job's text became an element")
	}
}

// see waits for an element that shows all the texts, with any white space as one space.
func (b *browser) see(selector string, texts ...string) {
	b.t.Helper()
	condition := "true"
	for _, text := range texts {
		condition += fmt.Sprintf(` && e.innerText.replace(/\s+/g, " ").includes(%q)`, text)
	}
	b.await(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => %s)", selector, condition))
}

// click and press find and click in one turn of the page, so that no refresh comes between.
func (b *browser) click(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => (e.click(), true))", selector))
}

func (b *browser) press(within, label string) {
	b.t.Helper()
	b.await(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.innerText === %q && (e.click(), true))", within+" button:enabled", label))
}

// open returns once the page before is gone.
func (b *browser) open(page string) {
	b.t.Helper()
	moved := fmt.Sprintf(`new Promise(done => { addEventListener("hashchange", () => done(true), {once: true}); location.hash = %q })`, "#/"+page)
	inTab(b, chromedp.Evaluate[bool](moved, chromedp.EvalAwaitPromise))
}

func (b *browser) signIn(token string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`document.activeElement.name === "token" && (document.activeElement.value = %q)`, token))
	b.press("form", "Sign in")
}

// wantConsole fails on any message since the last call, except the browser's own
// note that a request for path was answered with status.
func (b *browser) wantConsole(path, status string) {
	b.t.Helper()
	const last = "the end"
	b.await(fmt.Sprintf("(console.info(%q), true)", last))
	for {
		select {
		case m := <-b.console:
			expected := m.Source == "network" && strings.Contains(m.URL, path) && strings.Contains(m.Text, status)
			if m.Text == last {
				return
			} else if !expected {
				b.t.Errorf("the console has %v, from %s", m, m.URL)
			}
		case <-time.After(poll.Timeout):
			b.t.Fatal("the console is not being read")
		}
	}
}
