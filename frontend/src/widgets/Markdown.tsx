import ReactMarkdown from "react-markdown";

/** HTML in the text stays text, and no image is fetched. */
export function Markdown({ children }: { children: string }) {
  return (
    <div className="markdown">
      <ReactMarkdown components={{ img: ({ alt }) => alt }}>{children}</ReactMarkdown>
    </div>
  );
}
