-- 95% intervals.

-- Wilson's score interval for k of n.
CREATE TEMP MACRO wilson(k, n, side) AS
(k + 1.920729 + side * 1.959964 * sqrt(k * (n - k) / nullif(n, 0) + 0.960365)) / (n + 3.841459);

-- Newcombe's interval for the difference of two rates, built from their Wilson intervals.
CREATE TEMP MACRO newcombe(k1, n1, k0, n0, side) AS
k1 / nullif(n1, 0) - k0 / nullif(n0, 0) + side * sqrt(
    (wilson(k1, n1, side) - k1 / nullif(n1, 0)) ^ 2 + (wilson(k0, n0, -side) - k0 / nullif(n0, 0)) ^ 2
);
