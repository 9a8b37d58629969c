package encoder

import "math"

// The kernels compute a product in tiles of this size.
const (
	tileRows = 8
	tileCols = 16
)

// matrix is a view of floats whose element (r, c) is data[r*rowStep+c*colStep].
// Activations have a row for each feature and a column for each token. The
// kernels then need the weights only one at a time, as they lie in the file.
type matrix struct {
	data             []float32
	rowStep, colStep int
}

func (m matrix) from(row, col int) matrix {
	m.data = m.data[row*m.rowStep+col*m.colStep:]
	return m
}

func (m matrix) transposed() matrix { return matrix{m.data, m.colStep, m.rowStep} }

func (m matrix) row(row, cols int) []float32 { return m.data[row*m.rowStep:][:cols] }

// tileFunc sets a tile of c to a tile's rows of a times a tile's columns of b.
// The rows of b and c are contiguous, and depth is at least one.
type tileFunc func(c, a, b matrix, depth int)

// tile is the fastest kernel that the processor can run.
var tile = kernels()[0]

// multiply sets c to a times b. It rounds rows and cols up to whole tiles, so
// the matrices need that much slack.
func multiply(c, a, b matrix, rows, cols, depth int) {
	for row := 0; row < rows; row += tileRows {
		for col := 0; col < cols; col += tileCols {
			left, right, out := a.from(row, 0), b.from(0, col), c.from(row, col)
			// Assembly checks no bounds.
			_ = left.data[(tileRows-1)*a.rowStep+(depth-1)*a.colStep]
			_ = right.data[(depth-1)*b.rowStep+tileCols-1]
			_ = out.data[(tileRows-1)*c.rowStep+tileCols-1]
			tile(out, left, right, depth)
		}
	}
}

func tilePortable(c, a, b matrix, depth int) {
	const lanes = 8
	for row := range tileRows {
		for col := 0; col < tileCols; col += lanes {
			var s0, s1, s2, s3, s4, s5, s6, s7 float32
			for k := range depth {
				w, x := a.data[row*a.rowStep+k*a.colStep], (*[lanes]float32)(b.data[k*b.rowStep+col:])
				s0, s1, s2, s3 = s0+w*x[0], s1+w*x[1], s2+w*x[2], s3+w*x[3]
				s4, s5, s6, s7 = s4+w*x[4], s5+w*x[5], s6+w*x[6], s7+w*x[7]
			}
			*(*[lanes]float32)(c.data[row*c.rowStep+col:]) = [lanes]float32{s0, s1, s2, s3, s4, s5, s6, s7}
		}
	}
}

// curve is a function sampled finely enough that reading between the samples is
// exact to a few millionths, and several times as fast as package math.
type curve struct {
	low     float32
	samples [curveSteps + 2]float32
}

const (
	curveSteps   = 4096
	stepsPerUnit = 256
)

func newCurve(low float32, f func(float64) float64) *curve {
	c := &curve{low: low}
	for i := range c.samples {
		c.samples[i] = float32(f(float64(low) + float64(i)/stepsPerUnit))
	}
	return c
}

// at holds the function's value at each end for all that lies beyond it.
func (c *curve) at(x float32) float32 {
	position := (x - c.low) * stepsPerUnit
	if position < 0 {
		position = 0
	} else if position > curveSteps {
		position = curveSteps
	}
	i := int(position)
	return c.samples[i] + (c.samples[i+1]-c.samples[i])*(position-float32(i))
}

var (
	normalCDF   = newCurve(-8, func(x float64) float64 { return (1 + math.Erf(x/math.Sqrt2)) / 2 })
	negativeExp = newCurve(-16, math.Exp)
)
