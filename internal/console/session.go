package console

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
)

const (
	sessionLife = 12 * time.Hour
	// sessionEnds holds each session until it is deleted.
	sessionEnds = store.Schedule("session-end")
	sweptAtOnce = 100
)

// secret is the value of a session's cookie. The store holds only its hash.
type secret string

// session is a sign-in, as it is stored.
type session struct {
	// Token is the hash of the operator's token, masked by the secret. So the
	// session ends when the token changes, and a backup gives nothing to guess at.
	Token config.TokenHash `json:"token"`
	Ends  time.Time        `json:"ends"`
	// Browser is the hash of the key that the browser signed in with, if it runs
	// scripts. Every port of a host gets the cookie, but only this one the key.
	Browser string `json:"browser"`
}

func browserOf(r *http.Request) string { return store.HashedKey("", r.PostFormValue("browser")) }

func changes(r *http.Request) bool { return r.Method != http.MethodGet && r.Method != http.MethodHead }

func (s secret) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(s))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

func (s secret) key() string { return store.HashedKey("session/", string(s)) }

// formToken is in every form, since SameSite does not tell one port from another.
func (s secret) formToken() string { return hex.EncodeToString(s.derive("forms")) }

// mask also takes the mask off.
func (s secret) mask(token config.TokenHash) config.TokenHash {
	subtle.XORBytes(token[:], token[:], s.derive("token"))
	return token
}

// cookie has the port in its name, because a browser shares cookies between the
// consoles on one host.
func cookie(r *http.Request, value secret, life time.Duration) *http.Cookie {
	secure := r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://")
	return &http.Cookie{ //nolint:gosec // on plain HTTP, as on loopback, a Secure cookie would be dropped
		Name: "safe4_session" + (&url.URL{Host: r.Host}).Port(), Value: string(value), Path: "/", MaxAge: int(life / time.Second),
		HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode,
	}
}

func secretOf(r *http.Request) secret {
	if sent, err := r.Cookie(cookie(r, "", 0).Name); err == nil {
		return secret(sent.Value)
	}
	return ""
}

// signedIn returns the name of a request's operator, or "".
func (c *Console) signedIn(r *http.Request, s secret) (operator string, err error) {
	var stored session
	err = c.Books.Store.Read(r.Context(), func(snapshot store.Snapshot) (err error) {
		stored, _, err = store.Read[session](snapshot, s.key())
		return err
	})
	if err != nil || !c.Firewall.Time().Before(stored.Ends) || changes(r) && stored.Browser != browserOf(r) {
		return "", err
	}
	return c.Firewall.Policy.Tokens.Operator(s.mask(stored.Token)), nil
}

// openSession also deletes some sessions that have ended.
func (c *Console) openSession(ctx context.Context, token config.TokenHash, browser string) (secret, error) {
	s, now := secret(rand.Text()), c.Firewall.Time()
	var ended []store.Appointment
	err := c.Books.Store.Read(ctx, func(snapshot store.Snapshot) (err error) {
		ended, err = sessionEnds.Due(snapshot, time.Time{}, now, sweptAtOnce)
		return err
	})
	if err != nil {
		return "", err
	}
	return s, c.Books.Store.Update(ctx, func(tx *store.Tx) error {
		for _, old := range ended {
			tx.Delete(old.Name)
			sessionEnds.Remove(tx, old)
		}
		tx.Save(s.key(), session{s.mask(token), now.Add(sessionLife), browser})
		sessionEnds.Add(tx, store.Appointment{At: now.Add(sessionLife), Name: s.key()})
		return nil
	})
}

func (c *Console) needSession(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := secretOf(r)
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
		operator, err := c.signedIn(r, s)
		r = actingAs(r, firewall.Actor{By: operator, Via: "console"})
		switch {
		case err != nil:
			c.showError(w, r, err)
		case operator == "":
			http.Redirect(w, r, "/sign-in?next="+url.QueryEscape(returnPath(r)), http.StatusSeeOther)
		case changes(r) && !hmac.Equal([]byte(r.PostFormValue("csrf")), []byte(s.formToken())):
			c.showError(w, r, reply.Errorf(http.StatusForbidden, "FORBIDDEN", "Nothing was changed: the form is not one of this sign-in's. Load its page again."))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// returnPath is where to go on after sign-in: for a form, the page that it was on.
func returnPath(r *http.Request) string {
	if from, err := url.Parse(r.Referer()); changes(r) && err == nil {
		return from.RequestURI()
	}
	return r.URL.RequestURI()
}

type signInView struct{ Next, Problem string }

func (c *Console) signInPage(w http.ResponseWriter, r *http.Request) {
	render(w, http.StatusOK, "sign-in", &frame{Title: "Sign in", Data: signInView{Next: localPath(r.URL.Query().Get("next"))}})
}

func (c *Console) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	token, next := config.HashToken(strings.TrimSpace(r.PostFormValue("token"))), localPath(r.PostFormValue("next"))
	if c.Firewall.Policy.Tokens.Operator(token) == "" {
		render(w, http.StatusUnauthorized, "sign-in", &frame{Title: "Sign in", Data: signInView{next, "That is no operator's token."}})
		return
	}
	s, err := c.openSession(r.Context(), token, browserOf(r))
	if err != nil {
		c.showError(w, r, err)
		return
	}
	http.SetCookie(w, cookie(r, s, sessionLife))
	http.Redirect(w, r, next, http.StatusSeeOther) //nolint:gosec // localPath keeps it on this site
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request) (string, error) {
	http.SetCookie(w, cookie(r, "", -time.Second))
	return "/sign-in", c.Books.Store.Update(r.Context(), func(tx *store.Tx) error {
		tx.Delete(secretOf(r).key())
		return nil
	})
}

// localPath keeps a link from sending an operator to another site after sign-in.
func localPath(next string) string {
	target, err := url.ParseRequestURI(next)
	if err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(next, `\`) {
		return "/"
	}
	return target.RequestURI()
}
