import { Link } from "react-router-dom";
import { fileLink } from "../shell/links";
import { Notice } from "../widgets/feedback";

export function GeneratedNotice({ by }: { by: string | null | undefined }) {
  return (
    by && (
      <Notice tone="info">
        This is generated, so it is read-only. To change it, edit{" "}
        <Link className="mono" to={fileLink(by)}>
          {by}
        </Link>
        .
      </Notice>
    )
  );
}
