package process

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// getExecutorDirectory returns the executor's dir, which the host gives in PWD with its
// symbolic links unresolved. A command that starts there gets their present target, whereas
// this process's working directory remains the target at its own start.
//
// It returns "" if PWD is evidently another directory, as one that pass_env passed on can be.
func getExecutorDirectory() string {
	directory := os.Getenv("PWD")
	resolved, err := filepath.EvalSymlinks(directory)
	if !filepath.IsAbs(directory) || err != nil {
		return ""
	}
	// Getwd returns PWD if that names the working directory. A link may have been swapped already.
	if current, _ := os.Getwd(); current != directory && resolved == filepath.Clean(directory) {
		return ""
	}
	return directory
}

// resolvePath interprets a relative path in directory, unless that is "". Unlike
// filepath.Join it keeps "..", which after a link means the parent of the link's target.
func resolvePath(directory, path string) string {
	if directory == "" || filepath.IsAbs(path) {
		return path
	}
	return directory + "/" + path
}

// findProgram returns the path by which to execute the configured program in c.dir.
func (c *command) findProgram() (path string, err error) {
	if c.dir != "" {
		if _, err := os.Stat(c.dir); err != nil {
			return "", fmt.Errorf("find the executor's dir: %w", err)
		}
	}
	if path = c.args[0]; strings.Contains(path, "/") {
		// The path stays relative, so that the program and its directory are of one release.
		_, err = exec.LookPath(resolvePath(c.dir, path))
	} else {
		path, err = exec.LookPath(path)
	}
	if err != nil {
		return "", fmt.Errorf("find the command: %w", err)
	}
	return path, nil
}
