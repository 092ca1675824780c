package swarmtest

import "fmt"

// Fault is a failure for the server to give instead of its normal response.
type Fault struct {
	_ [0]func()

	// Operation is the operation to fail, such as "SwarmUpdate". Empty means any.
	Operation string

	// Times is how many requests fail. Zero means one, and a negative number means all.
	Times int

	// Status is the HTTP status. With zero, the connection is dropped.
	Status int

	// Message is the error's text.
	Message string

	// AfterActing carries out the request first, so that only the response is lost.
	AfterActing bool
}

// Inject makes later requests fail. Where several faults match a request, the earliest is used.
func (s *Server) Inject(fault Fault) {
	defer s.lock()()
	s.faults.Add(fault.Operation, fault.Times, fault)
}

// ClearFaults withdraws the faults that have not been used up.
func (s *Server) ClearFaults() {
	defer s.lock()()
	s.faults.Clear()
}

// Disconnect cuts the daemon off from its peers, while it goes on answering its clients. Its node
// goes down, managers can lose their quorum, and a join to or from it turns pending and then fails.
func (s *Server) Disconnect() {
	defer s.lock()()
	s.daemon.disconnected = true
}

// Reconnect undoes [Server.Disconnect].
func (s *Server) Reconnect() {
	defer s.lock()()
	s.daemon.disconnected = false
}

// Stop imitates Docker 20.10 shutting down, until [Server.Restart]. New connections are refused. On open
// connections the daemon says that it is in no swarm, and an init or a join there erases its swarm.
func (s *Server) Stop() {
	defer s.lock()()
	s.daemon.stopping, s.daemon.hidden = true, s.daemon.cluster != nil
}

// Restart restarts the daemon. A manager under autolock comes back locked, and any member is pending
// until it reaches a manager with quorum.
func (s *Server) Restart() {
	defer s.lock()()
	s.daemon.restart()
}

func refusal(status int, format string, args ...any) *Fault {
	return &Fault{Status: status, Message: fmt.Sprintf(format, args...)}
}

// rpcRefusal is a refusal by the swarm's leader, which the daemon passes on.
func rpcRefusal(status int, code, format string, args ...any) *Fault {
	return refusal(status, "rpc error: code = %s desc = %s", code, fmt.Sprintf(format, args...))
}
