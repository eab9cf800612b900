#pragma once
${headers}
${nativeFunctions_declarations}
