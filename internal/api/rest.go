package api

import (
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/safe4-proxy/safe4/internal/reply"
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
	inPath := op.pathArguments()
	return func(w http.ResponseWriter, r *http.Request) error {
		arguments, err := op.requestArguments(w, r)
		if err != nil {
			return err
		}
		for _, name := range inPath {
			arguments[name] = quote(r.PathValue(name))
		}
		call := &Call{Door: DoorREST, Header: r.Header, Arguments: arguments}
		result, err := s.Run(r.Context(), op, call)
		if err == nil {
			reply.JSON(w, op.Status, result)
		} else if reply.AsError(err).Status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", `Bearer realm="safe4"`)
		}
		return err
	}
}

func (op *Operation) requestArguments(w http.ResponseWriter, r *http.Request) (Arguments, error) {
	arguments := Arguments{}
	if r.Method == http.MethodPost {
		body, err := ReadBody(w, r)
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
			return nil, Invalid("%s belongs in the JSON body, not in the query.", name)
		case len(values) > 1:
			return nil, Invalid("%s is given twice.", name)
		case values[0] != "":
			arguments[name] = quote(values[0])
		}
	}
	return arguments, nil
}

// ReadBody reads a request's body, up to MaxBodyBytes.
func ReadBody(w http.ResponseWriter, r *http.Request) (body []byte, err error) {
	if r.ContentLength <= MaxBodyBytes {
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBodyBytes))
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over || r.ContentLength > MaxBodyBytes {
		return nil, reply.Errorf(http.StatusRequestEntityTooLarge, "BODY_TOO_LARGE", "The body is larger than the limit of %d bytes.", MaxBodyBytes)
	} else if err != nil {
		return nil, Invalid("The body could not be read: %v.", err)
	}
	return body, nil
}
