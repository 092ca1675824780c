// Package environment points a test's environment variables at its own servers, for code that finds
// servers as their usual commands do.
package environment

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// OnlyAWS gives the SDK an endpoint and static credentials, and no other place to look.
func OnlyAWS(t testing.TB, endpoint string) {
	none := filepath.Join(t.TempDir(), "none")
	replace(t, "AWS_", map[string]string{
		"AWS_ENDPOINT_URL": endpoint, "AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test",
		"AWS_CONFIG_FILE": none, "AWS_SHARED_CREDENTIALS_FILE": none, "AWS_EC2_METADATA_DISABLED": "true",
	})
}

// OnlyDocker sets the daemon's address, and an empty directory for the docker command's configuration.
func OnlyDocker(t testing.TB, host string) {
	replace(t, "DOCKER_", map[string]string{"DOCKER_HOST": host, "DOCKER_CONFIG": t.TempDir()})
}

// OnlyKubernetes writes a kubeconfig for a server that needs no login.
func OnlyKubernetes(t testing.TB, url string) {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, []byte(`{"current-context": "test",
		"contexts": [{"name": "test", "context": {"cluster": "test"}}],
		"clusters": [{"name": "test", "cluster": {"server": "`+url+`"}}]}`), 0o600))
	replace(t, "KUBE", map[string]string{"KUBECONFIG": path})
}

func replace(t testing.TB, prefix string, variables map[string]string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, prefix) {
			t.Setenv(name, "")
		}
	}
	for name, value := range variables {
		t.Setenv(name, value)
	}
}
