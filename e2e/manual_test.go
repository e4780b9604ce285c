package e2e_test

import (
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

const repository = ".."

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

// filesIn lists the files with an extension below some paths of the repository.
func filesIn(t *testing.T, extension string, roots ...string) (paths []string) {
	for _, root := range roots {
		must(t, filepath.WalkDir(filepath.Join(repository, root), func(path string, _ fs.DirEntry, err error) error {
			if filepath.Ext(path) == extension {
				paths = append(paths, path)
			}
			return err
		}))
	}
	if len(paths) == 0 {
		t.Fatalf("there is no %s file in %s", extension, roots)
	}
	return paths
}

func manualPages(t *testing.T) []string { return filesIn(t, ".md", "README.md", "docs", "examples") }

var (
	fence      = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	inlineCode = regexp.MustCompile("`[^`\n]*`")
	link       = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)|(?:src|href)="([^"]+)"`)
	heading    = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN _-]`)
)

func codeBlocks(page, language string) (blocks []string) {
	for _, match := range fence.FindAllStringSubmatch(page, -1) {
		if match[1] == language {
			blocks = append(blocks, match[2])
		}
	}
	return blocks
}

// anchors names a page's headings as GitHub does.
func anchors(page string) (slugs []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(fence.ReplaceAllString(page, ""), -1) {
		slug := strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if seen[slug]++; seen[slug] > 1 {
			slug += "-" + strconv.Itoa(seen[slug]-1)
		}
		slugs = append(slugs, slug)
	}
	return slugs
}

func TestTheManualsLinksResolve(t *testing.T) {
	t.Parallel()
	linked := map[string]bool{filepath.Join(repository, "README.md"): true}
	for _, page := range manualPages(t) {
		prose := inlineCode.ReplaceAllString(fence.ReplaceAllString(readText(t, page), ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			target, err := url.Parse(match[1] + match[2])
			must(t, err)
			if target.IsAbs() {
				continue
			}
			path := page
			if target.Path != "" {
				path = filepath.Join(filepath.Dir(page), target.Path)
				linked[path] = true
			}
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, target)
			} else if target.Fragment != "" && !slices.Contains(anchors(readText(t, path)), target.Fragment) {
				t.Errorf("%s links to %s, and there is no such heading", page, target)
			}
		}
	}
	for _, page := range filesIn(t, ".md", "docs") {
		if !linked[page] {
			t.Errorf("nothing links to %s", page)
		}
	}
}

func TestTheQuickStartWorksAsWritten(t *testing.T) {
	t.Parallel()
	readme := readText(t, filepath.Join(repository, "README.md"))
	wantContains(t, readText(t, filepath.Join(repository, "examples/hcl/quickstart.hcl")), codeBlocks(readme, "hcl")[0])

	dir := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(dir, "examples/hcl"), 0o700))
	const quickstart = "examples/hcl/quickstart.hcl"
	must(t, os.WriteFile(filepath.Join(dir, quickstart), []byte(readText(t, filepath.Join(repository, quickstart))), 0o600))
	terminal := func(n int) *exec.Cmd {
		line, ok := strings.CutPrefix(codeBlocks(readme, "sh")[n], "go run ./cmd/hostler ")
		if !ok {
			t.Fatalf("command %d of the README does not run hostler: %s", n+1, line)
		}
		cmd := exec.CommandContext(t.Context(), "sh", "-c", `exec "$0" `+line, harness.Binary(t, "hostler"))
		cmd.Dir, cmd.Env = dir, manualEnv()
		return cmd
	}

	log, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	defer log.Close()
	first := terminal(0)
	first.Stderr = log
	exited, err := testserver.StartTied(first)
	must(t, err)
	poll.Until(t, "the schedule's job is done", func() bool {
		select {
		case <-exited:
			t.Fatalf("the host exited:\n%s", readText(t, log.Name()))
		default:
		}
		return strings.Contains(readText(t, log.Name()), "job done: queue=default id=tick@")
	})

	output, err := terminal(1).Output()
	must(t, err)
	want(t, "the second terminal", string(output), "hello\n")

	must(t, first.Process.Signal(syscall.SIGINT))
	<-exited
	want(t, "the host's exit code", first.ProcessState.ExitCode(), 0)
}
