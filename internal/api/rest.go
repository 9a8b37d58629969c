package api

import (
	"encoding/base64"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/selling"
)

// MaxBodyBytes bounds a request's body, at either door.
const MaxBodyBytes = 2 << 20

var pathArgument = regexp.MustCompile(`{(\w+)}`)

// Routes returns all that safe4_api serves, given the handler for MCP.
func (s *Server) Routes(mcp http.Handler) http.Handler {
	routes, operations := http.NewServeMux(), s.Operations()
	for _, op := range operations {
		routes.Handle(op.Route, s.route(op))
	}
	routes.Handle("GET /openapi.json", openAPIHandler(operations))
	routes.Handle("GET /docs", docsHandler(operations))
	routes.Handle("/mcp", mcp)
	routes.Handle("/mcp/{$}", mcp)
	routes.Handle("/", reply.NotFound)
	return refuseOtherOrigins(routes)
}

func (op *Operation) methodAndPath() (method, path string) {
	method, path, _ = strings.Cut(op.Route, " ")
	return method, path
}

func (op *Operation) pathArguments() (names []string) {
	for _, match := range pathArgument.FindAllStringSubmatch(op.Route, -1) {
		names = append(names, match[1])
	}
	return names
}

func (s *Server) route(op *Operation) reply.Handler {
	pathArguments := op.pathArguments()
	return func(w http.ResponseWriter, r *http.Request) error {
		arguments, err := op.requestArguments(r)
		if err != nil {
			return err
		}
		for _, name := range pathArguments {
			arguments[name] = quote(r.PathValue(name))
		}
		call := &Call{Door: DoorREST, Header: r.Header, Origin: originOf(r), Arguments: arguments}
		result, err := s.Run(r.Context(), op, call)
		switch challenge, unpaid := errors.AsType[*selling.Challenge](err); {
		case unpaid:
			setEncoded(w.Header(), "Payment-Required", challenge)
			reply.JSON(w, http.StatusPaymentRequired, challenge)
			return nil
		case errors.Is(err, errNoToken):
			w.Header().Set("WWW-Authenticate", `Bearer realm="safe4"`)
		case err == nil:
			if call.Receipt != nil {
				setEncoded(w.Header(), "Payment-Response", call.Receipt)
			}
			reply.JSON(w, op.Status, result)
		}
		return err
	}
}

// setEncoded writes an x402 header.
func setEncoded(header http.Header, name string, value any) {
	text, _ := reply.Marshal(value) // texts and numbers always encode
	header.Set(name, base64.StdEncoding.EncodeToString(text))
}

// originOf is the address by which the caller knows this server.
func originOf(r *http.Request) string {
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

func (op *Operation) requestArguments(r *http.Request) (Arguments, error) {
	arguments := Arguments{}
	if r.Method == http.MethodPost {
		body, err := reply.ReadBody(r, MaxBodyBytes)
		if err != nil {
			return nil, err
		} else if arguments, err = ParseArguments(body); err != nil {
			return nil, err
		}
	}
	if r.URL.RawQuery == "" {
		return arguments, nil
	}
	for name, values := range r.URL.Query() {
		switch {
		case op.Input.Properties[name] == nil: // such as a probe's or a cache's own parameter
		case r.Method == http.MethodPost:
			return nil, reply.Invalid("%s belongs in the JSON body, not in the query.", name)
		case len(values) > 1:
			return nil, reply.Invalid("%s is given twice.", name)
		case values[0] != "":
			arguments[name] = quote(values[0])
		}
	}
	return arguments, nil
}
