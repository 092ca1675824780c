package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/internal/testbed/environment"
)

func output(t *testing.T, f flags) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, run(t.Context(), f, &out))
	return out.String()
}

func headings(output string) []string {
	return regexp.MustCompile(`(?m)^[+~=] .*`).FindAllString(output, -1)
}

func TestBuiltIn(t *testing.T) {
	out := output(t, flags{})
	assert.Equal(t, []string{
		"+ ecs deployment default/web (dry run)", "+ ecs deployment default/web", "= ecs deployment default/web",
		"~ ecs deployment default/web",
		"+ swarm cluster at 192.0.2.1", "+ swarm membership at 192.0.2.2", "+ swarm stack shop", "~ swarm stack shop",
		"~ openshift maintenance kernel-6.12", "= openshift maintenance kernel-6.12",
	}, headings(out))
	assert.Regexp(t, `(?s)answered with version 2\.4.*has closed`, out)
	assert.NotContains(t, out, "example-password")
}

func TestUsersFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "api.json")
	require.ErrorIs(t, run(t.Context(), flags{file: file}, nil), os.ErrNotExist)

	require.NoError(t, os.WriteFile(file, []byte(`{"family": "api"}`), 0o600))
	require.ErrorIs(t, run(t.Context(), flags{file: file}, nil), ensure.ErrInvalid)

	require.NoError(t, os.WriteFile(file, []byte(`{"family": "api", "memory": 64, "containers": [{"name": "a", "image": "a"}]}`), 0o600))
	assert.Contains(t, output(t, flags{file: file}), "= ecs deployment default/api")
}

func TestAWSOnlyPlansUnlessToldToApply(t *testing.T) {
	server := ecstest.NewServer()
	defer server.Close()
	environment.OnlyAWS(t, server.URL)

	f := flags{aws: true, subnets: "subnet-a", securityGroups: "sg-a"}
	assert.Equal(t, []string{"+ ecs deployment default/web (dry run)"}, headings(output(t, f)))
	for _, call := range server.Calls() {
		assert.False(t, call.Write, call.Operation)
	}

	f.apply = true
	assert.Contains(t, output(t, f), "= ecs deployment default/web\n")
	f.apply = false
	assert.Equal(t, []string{"= ecs deployment default/web (dry run)"}, headings(output(t, f)))
}
