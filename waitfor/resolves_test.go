package waitfor_test

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/ensure/ensure/waitfor"
)

// serveDNS returns a resolver whose server gives every name one IPv4 address, and a step that sets the address's
// last byte. Until then no name exists.
func serveDNS(t *testing.T) (resolver *net.Resolver, set func(last byte) func()) {
	var record atomic.Pointer[dnsmessage.AResource]
	server := serveLocal(t, func(conn net.Conn, _ int64) {
		var size uint16
		var message dnsmessage.Message
		_ = binary.Read(conn, binary.BigEndian, &size)
		if query, _ := io.ReadAll(io.LimitReader(conn, int64(size))); message.Unpack(query) != nil {
			return
		}
		message.Response, message.Authoritative, message.Additionals = true, true, nil
		if question, a := message.Questions[0], record.Load(); a == nil {
			message.RCode = dnsmessage.RCodeNameError
		} else if question.Type == dnsmessage.TypeA {
			message.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}, Body: a}}
		}
		response, _ := message.Pack()
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(response))), response...))
	})
	resolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", server.address())
	}}
	return resolver, func(last byte) func() {
		return func() { record.Store(&dnsmessage.AResource{A: [4]byte{192, 0, 2, last}}) }
	}
}

func TestResolves(t *testing.T) {
	resolver, set := serveDNS(t)
	name := waitfor.Resolves{Host: "db.example.test.", Resolver: resolver}
	assert.Equal(t, "db.example.test.: no such host", check(t, name).Detail)
	play(t, name, set(1))

	name.Addresses = []string{"::ffff:192.0.2.2"}
	assert.Equal(t, "db.example.test.: resolves to [192.0.2.1]", check(t, name).Detail)
	play(t, name, set(2))

	name.Addresses, name.Network = nil, "ip6"
	require.ErrorAs(t, timesOut(t, name), new(*net.DNSError))
}
