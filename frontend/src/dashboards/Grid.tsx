import { type ReactNode, useMemo } from "react";
import GridLayout, { type Layout, useContainerWidth } from "react-grid-layout";
import "react-grid-layout/css/styles.css";
import type { Element } from "./types";

interface Props {
  elements: Element[];
  /** Gets the elements that moved. Without it, nothing can be moved. */
  onMove?: (moved: Element[]) => void;
  children: (element: Element) => ReactNode;
}

export const COLUMNS = 12;
const NARROW = 640;
const GRID = { cols: COLUMNS, rowHeight: 48, margin: [14, 14], containerPadding: [0, 0] } as const;

export function Grid({ elements, onMove, children }: Props) {
  const { width, containerRef, mounted } = useContainerWidth({ measureBeforeMount: true });
  const isStacked = width < NARROW;
  const layout = useMemo(
    () =>
      elements.map(({ path, x, y, width, height }, at) =>
        isStacked ? { i: path, x: 0, y: at, w: COLUMNS, h: height } : { i: path, x, y, w: width, h: height },
      ),
    [elements, isStacked],
  );
  function settle(next: Layout) {
    const moved = elements.flatMap((element) => {
      const { x, y, w, h } = next.find(({ i }) => i === element.path) as Layout[number];
      const isSame = x === element.x && y === element.y && w === element.width && h === element.height;
      return isSame ? [] : [{ ...element, x, y, width: w, height: h }];
    });
    onMove?.(moved);
  }
  const enabled = Boolean(onMove) && !isStacked;
  return (
    <div ref={containerRef} className={enabled ? "tiles movable" : "tiles"}>
      {mounted && (
        <GridLayout
          {...{ width, layout }}
          gridConfig={GRID}
          dragConfig={{ enabled, handle: ".tile > header", cancel: "button" }}
          resizeConfig={{ enabled }}
          onDragStop={settle}
          onResizeStop={settle}
        >
          {elements.map((element) => (
            <div key={element.path}>{children(element)}</div>
          ))}
        </GridLayout>
      )}
    </div>
  );
}
