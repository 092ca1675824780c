package ensure_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
)

func TestSecretIsNeverShown(t *testing.T) {
	secret := ensure.NewSecret("hunter2")
	type holder struct {
		Exported   ensure.Secret
		unexported ensure.Secret
	}
	var shown bytes.Buffer
	for _, value := range []any{secret, &secret, holder{secret, secret}, []*holder{{secret, secret}}, map[string]any{"k": secret}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d", "%p", "%10.3s"} {
			fmt.Fprintf(&shown, verb, value)
		}
		require.NoError(t, json.NewEncoder(&shown).Encode(value))
		slog.New(slog.NewTextHandler(&shown, nil)).Info("m", "k", value)
		slog.New(slog.NewJSONHandler(&shown, nil)).Info("m", "k", value)
	}
	assert.NotContains(t, shown.String(), "hun")
	assert.NotContains(t, shown.String(), hex.EncodeToString([]byte("hunter2")))
	assert.Equal(t, "hunter2", secret.Reveal())
}

func TestSecretUnmarshal(t *testing.T) {
	var secret ensure.Secret
	require.NoError(t, json.Unmarshal([]byte(`"hunter2"`), &secret))
	assert.Equal(t, "hunter2", secret.Reveal())

	redacted, err := json.Marshal(secret)
	require.NoError(t, err)
	require.ErrorIs(t, json.Unmarshal(redacted, &secret), ensure.ErrInvalid)
	assert.Equal(t, "hunter2", secret.Reveal())
}

func TestEmptySecret(t *testing.T) {
	assert.Equal(t, ensure.Secret{}, ensure.NewSecret(""))
	assert.Empty(t, ensure.Secret{}.Reveal())
	assert.Empty(t, ensure.Secret{}.String())
}
