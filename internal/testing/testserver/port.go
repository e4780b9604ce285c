package testserver

import (
	"math/rand/v2"
	"net"
	"sync"
	"syscall"
)

// reserved holds the UDP twin of each port given out, for as long as this process
// lives. That keeps other tests off a port whose server is starting or stopped.
var reserved struct {
	sync.Mutex
	twins []*net.UDPConn
}

// FreePort returns a loopback port that nothing listens on. It is below the range
// that outgoing connections draw from, so none takes it while a server restarts.
func FreePort() (port int, err error) {
	const first, count, tries = 11_000, 20_000, 100
	for range tries {
		port = first + rand.IntN(count)
		if err = reserve(port); err == nil {
			break
		}
	}
	return port, err
}

func reserve(port int) error {
	loopback := net.IPv4(127, 0, 0, 1)
	twin, err := net.ListenUDP("udp", &net.UDPAddr{IP: loopback, Port: port})
	if err != nil {
		return err
	}
	reserved.Lock()
	defer reserved.Unlock()
	reserved.twins = append(reserved.twins, twin)

	// A child forked now would keep the trial listener open until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	trial, err := net.ListenTCP("tcp", &net.TCPAddr{IP: loopback, Port: port})
	if err != nil {
		return err
	}
	return trial.Close()
}
