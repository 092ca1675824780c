package openshift_test

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/client-go/rest"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/openshift/openshifttest"
)

func kubeconfig(current, otherURL string) string {
	return `apiVersion: v1
kind: Config
current-context: current
clusters:
- {name: current, cluster: {server: "` + current + `"}}
- {name: other, cluster: {server: "` + otherURL + `"}}
contexts:
- {name: current, context: {cluster: current}}
- {name: other, context: {cluster: other}}
`
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestFindingTheCluster(t *testing.T) {
	current, other := openshifttest.NewServer(), openshifttest.NewServer()
	defer current.Close()
	defer other.Close()
	text := kubeconfig(current.URL, other.URL)
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "absent")+string(os.PathListSeparator)+writeFile(t, kubeconfig(other.URL, other.URL)))
	transport := &http.Transport{}
	defer transport.CloseIdleConnections()

	for name, c := range map[string]struct {
		config openshift.ClientConfig
		want   *openshifttest.Server
	}{
		"KUBECONFIG": {openshift.ClientConfig{}, other},
		"path":       {openshift.ClientConfig{Kubeconfig: writeFile(t, text)}, current},
		"context":    {openshift.ClientConfig{Kubeconfig: writeFile(t, text), Context: "other"}, other},
		"Notepad":    {openshift.ClientConfig{Kubeconfig: writeFile(t, "\uFEFF"+windows)}, current},
		"PowerShell": {openshift.ClientConfig{Kubeconfig: writeFile(t, must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)))}, current},
		"REST":       {openshift.ClientConfig{REST: &rest.Config{Host: current.URL}}, current},
		"transport":  {openshift.ClientConfig{REST: &rest.Config{Host: current.URL, Transport: transport}}, current},
	} {
		c.want.ResetCalls()
		client, err := openshift.NewClient(c.config)
		require.NoError(t, err, name)
		_, err = openshift.RemoveNode(t.Context(), client, openshift.NodeRemoval{Name: "absent"}, nil)
		require.NoError(t, err, name)
		assert.Len(t, c.want.Calls(), 1, name)
		require.NoError(t, client.Close())
		if c.config.REST != nil {
			assert.Zero(t, c.config.REST.QPS, "the caller's config was modified")
		}
	}
}

func TestBadClientConfig(t *testing.T) {
	absent, empty := filepath.Join(t.TempDir(), "absent"), writeFile(t, "")
	good := kubeconfig("http://127.0.0.1:1", "http://127.0.0.1:1")
	t.Setenv("KUBECONFIG", absent+"-too")
	for text, config := range map[string]openshift.ClientConfig{
		absent + ":":               {Kubeconfig: absent},
		absent + "-too is missing": {},
		empty + " is missing or":   {Kubeconfig: empty},
		"yaml":                     {Kubeconfig: writeFile(t, "a: [")},
		"no current context":       {Kubeconfig: writeFile(t, strings.Replace(good, "current-context: current", "", 1))},
		"nowhere":                  {Kubeconfig: writeFile(t, good), Context: "nowhere"},
		"give either":              {Kubeconfig: empty, REST: &rest.Config{}},
		"no Host":                  {REST: &rest.Config{}},
		"root certificates":        {REST: &rest.Config{Host: "https://127.0.0.1:1", TLSClientConfig: rest.TLSClientConfig{CAData: []byte("junk")}}},
	} {
		_, err := openshift.NewClient(config)
		require.ErrorIs(t, err, ensure.ErrInvalid, text)
		require.ErrorAs(t, err, new(*ensure.InvalidError), text)
		require.ErrorContains(t, err, text)
	}
	_, err := openshift.NewClient(openshift.ClientConfig{Kubeconfig: absent})
	require.ErrorIs(t, err, fs.ErrNotExist)

	for _, c := range []*openshift.Client{nil, {}} {
		_, err := openshift.EnsureNode(t.Context(), c, openshift.NodeSpec{Name: "a"}, nil)
		require.ErrorContains(t, err, "client: must come from NewClient")
		assert.NoError(t, c.Close())
	}
}

func TestKubeconfigErrorsHoldNoCredentials(t *testing.T) {
	good := kubeconfig("http://127.0.0.1:1", "http://127.0.0.1:1")
	for cause, text := range map[string]string{
		"duplicate name": good + "users: [{name: a, user: {token: hunter2}}, {name: a, user: {token: hunter2}}]",
		"proxy-url":      strings.Replace(good, "cluster: {", `cluster: {proxy-url: "ftp://me:hunter2@127.0.0.1:1", `, 1),
	} {
		_, err := openshift.NewClient(openshift.ClientConfig{Kubeconfig: writeFile(t, text)})
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
