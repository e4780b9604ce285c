package shim

import (
	"strconv"
	"syscall"
)

// Processes lists the id of every process in /proc.
func Processes() []int {
	fd, err := syscall.Open("/proc", syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(fd)
	var pids []int
	var buffer [8 << 10]byte
	for {
		n, err := syscall.ReadDirent(fd, buffer[:])
		if err != nil || n <= 0 {
			return pids
		}
		_, _, names := syscall.ParseDirent(buffer[:n], -1, nil)
		for _, name := range names {
			if pid, err := strconv.Atoi(name); err == nil {
				pids = append(pids, pid)
			}
		}
	}
}

// Parent returns a process's parent, or 0 if the process is gone.
func Parent(pid int) int {
	fd, err := syscall.Open("/proc/"+strconv.Itoa(pid)+"/stat", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	defer syscall.Close(fd)
	var buffer [256]byte
	n, _ := syscall.Read(fd, buffer[:]) // -1 on an error
	// The line starts "PID (NAME) S PARENT ", and the name may hold anything.
	end := n - 1
	for end >= 0 && buffer[end] != ')' {
		end--
	}
	parent := 0
	for i := end + len(") S "); end >= 0 && i < n && buffer[i] != ' '; i++ {
		parent = 10*parent + int(buffer[i]-'0')
	}
	return parent
}

// Children lists a process's children, dead or alive. It looks at every process,
// since many kernels are built without /proc/PID/task/TID/children.
func Children(parent int) []int {
	var children []int
	for _, pid := range Processes() {
		if Parent(pid) == parent {
			children = append(children, pid)
		}
	}
	return children
}
