package waitfor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/mdlayher/netlink"
)

// withNetlink calls use with a netlink connection in a network namespace. An empty namespace is the caller's.
func withNetlink[C io.Closer](ctx context.Context, namespace string, dial func(*netlink.Config) (C, error), use func(C) error) error {
	var config netlink.Config
	if namespace != "" && !isOwnNamespace(namespace) {
		file, err := openToFollow(namespace)
		if err != nil {
			return fmt.Errorf("network namespace: %w", err)
		}
		defer func() { _ = file.Close() }()
		config.NetNS = int(file.Fd())
	}
	conn, err := dial(&config)
	switch {
	case config.NetNS != 0 && errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("entering the network namespace %s needs CAP_SYS_ADMIN: %w", namespace, err)
	case config.NetNS != 0 && err != nil:
		return fmt.Errorf(`enter %s, which must be a network namespace such as "/proc/PID/ns/net": %w`, namespace, err)
	case err != nil:
		return err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := use(conn); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

// isOwnNamespace spares the caller a privilege: entering even one's own namespace needs CAP_SYS_ADMIN.
func isOwnNamespace(path string) bool {
	given, err := os.Stat(path)
	own, ownErr := os.Stat("/proc/thread-self/ns/net")
	return err == nil && ownErr == nil && os.SameFile(given, own)
}

// execute sends one request to a netlink family, and returns the responses.
func execute(ctx context.Context, namespace string, family int, request netlink.Message) (responses []netlink.Message, err error) {
	dial := func(config *netlink.Config) (*netlink.Conn, error) { return netlink.Dial(family, config) }
	err = withNetlink(ctx, namespace, dial, func(conn *netlink.Conn) (err error) {
		responses, err = conn.Execute(request)
		return err
	})
	return responses, err
}

// answerOf returns the error with which the kernel has answered a request, or nil if the request was never sent.
func answerOf(err error) error {
	if answer, ok := errors.AsType[*netlink.OpError](err); ok {
		return answer
	}
	return nil
}
