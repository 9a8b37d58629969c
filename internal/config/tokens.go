package config

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
)

// TokenHash stands for a token. Looking one up takes no time that depends on
// how near a guess came.
type TokenHash [sha256.Size]byte

// NewToken makes a token that is safe in a URL and a shell.
func NewToken() string { return "s4_" + strings.ToLower(rand.Text()) }

// HashToken hashes a token.
func HashToken(token string) TokenHash { return sha256.Sum256([]byte(token)) }

// Tokens knows whom each token belongs to.
type Tokens struct {
	agents    map[TokenHash]*Principal
	operators map[TokenHash]string
}

func newTokens() Tokens { return Tokens{map[TokenHash]*Principal{}, map[TokenHash]string{}} }

// Agent returns the agent with this token, or nil.
func (t Tokens) Agent(token TokenHash) *Principal { return t.agents[token] }

// Operator returns the name of the operator with this token, or "".
func (t Tokens) Operator(token TokenHash) string { return t.operators[token] }

// HasOperator reports whether anybody can use the console.
func (t Tokens) HasOperator() bool { return len(t.operators) > 0 }

// AddAgent gives an agent its token.
func (t Tokens) AddAgent(agent *Principal, token string) error {
	hash, err := t.unused(token)
	if err == nil {
		t.agents[hash] = agent
	}
	return err
}

func (t Tokens) addOperator(operator Operator, expand Expand) error {
	if err := CheckName(operator.Name); err != nil || expand == nil {
		return err
	}
	token, err := expand(operator.Token)
	if errors.Is(err, ErrEmptySecret) {
		return nil
	} else if err != nil {
		return fmt.Errorf("token: %w", err)
	}
	hash, err := t.unused(token)
	if err == nil {
		t.operators[hash] = operator.Name
	}
	return err
}

// ErrEmptySecret is what an Expand returns for a secret that comes to nothing.
var ErrEmptySecret = errors.New("is empty")

func (t Tokens) unused(token string) (TokenHash, error) {
	hash := HashToken(token)
	switch {
	case token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return hash, errors.New("its token must be printable ASCII with no spaces")
	case t.agents[hash] != nil:
		return hash, fmt.Errorf("its token is also that of agent %s: give each its own", t.agents[hash].Name)
	case t.operators[hash] != "":
		return hash, fmt.Errorf("its token is also that of operator %s: give each its own", t.operators[hash])
	}
	return hash, nil
}
