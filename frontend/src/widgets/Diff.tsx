const LOOKS: [RegExp, string][] = [
  [/^(@@|diff --git)/, "hunk"],
  [/^\+/, "added"],
  [/^-/, "removed"],
];
const HEADER = /^(@@ -0,0 |index |new file mode|deleted file mode|--- (a\/|\/dev)|\+\+\+ (b\/|\/dev))/;

export function Diff({ text }: { text: string }) {
  const lines = text.split("\n").filter((line) => !HEADER.test(line));
  return (
    <pre className="diff">
      {lines.map((line, index) => (
        <div key={index} className={LOOKS.find(([pattern]) => pattern.test(line))?.[1]}>
          {line.replace(/^diff --git a\/.* b\//, "") || " "}
        </div>
      ))}
    </pre>
  );
}
