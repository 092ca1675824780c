package hosts

import (
	"context"
	"errors"
	"net"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// Dial connects to an IP address and port from inside the namespace. It suits [net/http.Transport.DialContext].
func (ns namespace) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	runtime.LockOSThread()
	own, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		runtime.UnlockOSThread()
		return nil, err
	}
	// The thread must go back, and not end: the servers that it has started would be killed with it.
	defer func() {
		if unix.Setns(int(own.Fd()), unix.CLONE_NEWNET) == nil {
			runtime.UnlockOSThread()
		}
		_ = own.Close()
	}()
	target, err := os.Open("/proc/" + strconv.Itoa(int(ns)) + "/ns/net")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(unix.Setns(int(target.Fd()), unix.CLONE_NEWNET), target.Close()); err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}
