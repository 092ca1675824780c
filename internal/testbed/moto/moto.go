// Package moto starts moto, an independent mock of AWS, for integration tests.
package moto

import (
	"bufio"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Server is a running moto_server.
type Server struct {
	// URL is its endpoint, on loopback.
	URL string
}

// Start runs the moto_server on PATH until the test ends. The test fails if there is none.
func Start(t *testing.T) *Server {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "moto_server", "-H", "127.0.0.1", "-p", "0")
	log, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start(), "scripts/integration installs moto")

	address := make(chan string, 1)
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		defer close(address)
		listening := regexp.MustCompile(`http://127\.0\.0\.1:\d+`)
		for lines := bufio.NewScanner(log); lines.Scan(); {
			if found := listening.FindString(lines.Text()); found != "" {
				address <- found
				break
			}
		}
		_, _ = io.Copy(io.Discard, log)
	}()
	t.Cleanup(func() {
		_ = cmd.Wait() // killed, as the test's context has ended
		<-drained
	})

	var endpoint string
	select {
	case endpoint = <-address:
	case <-time.After(2 * time.Minute):
	}
	require.NotEmpty(t, endpoint, "moto_server did not start listening")
	return &Server{URL: endpoint}
}

// Reset empties the server.
func (s *Server) Reset(t *testing.T) {
	t.Helper()
	s.post(t, "/moto-api/reset", "")
}

// Network returns a subnet and two security groups, since moto wants those of a service to exist.
func (s *Server) Network(t *testing.T) (subnet string, groups []string) {
	t.Helper()
	vpc := s.ec2(t, "vpc", "CreateVpc", url.Values{"CidrBlock": {"10.0.0.0/16"}})
	subnet = s.ec2(t, "subnet", "CreateSubnet", url.Values{"VpcId": {vpc}, "CidrBlock": {"10.0.0.0/24"}})
	for _, name := range []string{"a", "b"} {
		groups = append(groups, s.ec2(t, "sg", "CreateSecurityGroup",
			url.Values{"VpcId": {vpc}, "GroupName": {name}, "GroupDescription": {name}}))
	}
	return subnet, groups
}

// ec2 returns the ID that an action creates. A plain request spares the module the EC2 SDK.
func (s *Server) ec2(t *testing.T, idPrefix, action string, form url.Values) string {
	t.Helper()
	form.Set("Action", action)
	form.Set("Version", "2016-11-15")
	body := s.post(t, "", form.Encode())
	id := regexp.MustCompile(`>(` + idPrefix + `-[0-9a-f]+)<`).FindSubmatch(body)
	require.NotNil(t, id, "%s: %s", action, body)
	return string(id[1])
}

func (s *Server) post(t *testing.T, path, form string) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+path, strings.NewReader(form))
	require.NoError(t, err)
	request.Close = true
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/ec2/aws4_request, SignedHeaders=host, Signature=0")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
	return body
}
