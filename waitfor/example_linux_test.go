package waitfor_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"

	"github.com/ensure/ensure/waitfor"
)

func ExampleCommand() {
	result, err := waitfor.Until(context.Background(), waitfor.Command{
		Args:    []string{"echo", "3 nodes are ready"},
		Pattern: `(\d+) nodes are ready`,
	}, nil)
	fmt.Println(result.Groups, err)
	// Output: [3] <nil>
}

func ExampleOutputMatches() {
	var output waitfor.Output
	server := exec.Command("sh", "-c", "echo listening on 8080; exec sleep 60")
	server.Stdout, server.Stderr = &output, &output
	if err := server.Start(); err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()

	result, err := waitfor.Until(context.Background(),
		waitfor.OutputMatches{Output: &output, Pattern: `listening on (\d+)`},
		&waitfor.Options{Abort: waitfor.ProcessExited{PID: server.Process.Pid}})
	fmt.Println(result.Groups, err)
	// Output: [8080] <nil>
}

func ExampleProcessExited() {
	child := exec.Command("false")
	if err := child.Start(); err != nil {
		fmt.Println(err)
		return
	}
	result, err := waitfor.Until(context.Background(), waitfor.ProcessExited{PID: child.Process.Pid}, nil)
	fmt.Println(result.Met, err, child.Wait())
	// Output: true <nil> exit status 1
}

func ExampleSumCounter() {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	defer func() { _ = listener.Close() }()

	var containers waitfor.SumCounter
	for _, pid := range []int{os.Getpid()} { // each container's State.Pid
		containers = append(containers, waitfor.ProcfsCounter{Root: fmt.Sprintf("/proc/%d", pid)})
	}
	result, err := waitfor.Until(context.Background(), waitfor.Drained{
		Port:    listener.Addr().(*net.TCPAddr).Port,
		States:  []waitfor.TCPState{waitfor.Established},
		Counter: containers,
	}, nil)
	fmt.Println(result.Met, err)
	// Output: true <nil>
}

// A ConntrackCounter that is set fails without CAP_NET_ADMIN, where the default counter only warns.
func ExampleConntrackCounter() {
	published := waitfor.Drained{Port: 8080, Counter: waitfor.SumCounter{waitfor.NetlinkCounter{}, waitfor.ConntrackCounter{}}}
	fmt.Println(published.Validate())
	// Output: <nil>
}
